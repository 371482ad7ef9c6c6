// Rust explains a stack overflow only if it found SIG_DFL when the program started.
#[allow(unconditional_recursion)]
fn depth(level: u64) -> u64 {
    depth(level + 1) + level
}

fn main() {
    println!("{}", depth(0));
}
