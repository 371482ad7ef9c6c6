// Recovers from null pointers and a stack overflow, which the JVM finds by faults. Given a library,
// it then crashes there.
public class Faults {
    static native long useFreed();

    static int depth(int level) {
        return depth(level + 1) + 1;
    }

    static int length(int[] array) {
        return array.length;
    }

    public static void main(String[] arguments) {
        int caught = 0;
        int[] array = new int[1];
        for (int i = 1; i <= 200000; i++) {
            try {
                length(i % 2000 == 0 ? null : array);
            } catch (NullPointerException error) {
                caught++;
            }
        }
        try {
            depth(0);
        } catch (StackOverflowError error) {
            caught++;
        }
        System.out.println("recovered " + caught);
        if (arguments.length > 0) {
            System.load(arguments[0]);
            useFreed();
        }
    }
}
