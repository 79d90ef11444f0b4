package recorder;

import java.util.Locale;

/** The functions that the catalogue's topologies are made of. Their results show the order of their calls. */
final class Functions {
    private static final int MEMORY = 32;

    private Functions() {}

    /** The leading letters a to z: "ab17" gives "ab". */
    static String tag(String value) {
        return value.replaceFirst("[^a-z].*", "");
    }

    static boolean keep(String value) {
        return !tag(value).equals("a");
    }

    static String upper(String value) {
        return value.toUpperCase(Locale.ROOT);
    }

    static String add(String state, String value) {
        return tail(state + "+" + value);
    }

    static String sub(String state, String value) {
        return tail(state + "-" + value);
    }

    static String merge(String state, String other) {
        return tail(state + "|" + other);
    }

    static String pair(String left, String right) {
        return (left == null ? "_" : left) + "&" + (right == null ? "_" : right);
    }

    private static String tail(String text) {
        return text.substring(Math.max(0, text.length() - MEMORY));
    }
}
