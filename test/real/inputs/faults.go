// Recovers from null pointers, which Go finds by faults. Given an argument, it then crashes in C.
package main

// #include "freed.c"
import "C"

import (
	"fmt"
	"os"
)

var nothing *int

func faults() (caught int) {
	defer func() {
		if recover() != nil {
			caught = 1
		}
	}()
	return *nothing
}

func main() {
	caught := 0
	for i := 0; i < 100; i++ {
		caught += faults()
	}
	fmt.Println("recovered", caught)
	if len(os.Args) > 1 {
		C.use_freed()
	}
}
