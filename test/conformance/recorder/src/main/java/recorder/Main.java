package recorder;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import recorder.Recording.Step;

/** Records what Kafka Streams does with a script. */
public final class Main {
    private static final String USAGE = """
            usage: run record SCRIPT                    print the recording of a script
                   run check FOLDER                     check each recording in a folder against Kafka Streams
                   run generate FOLDER SEEDS [NAME...]  record random scripts as FOLDER/NAME-SEED.jsonl;
                                                        SEEDS is like 2,3,4, and without names all topologies run""";
    private static final Catalogue CATALOGUE = new Catalogue();

    private Main() {}

    public static void main(String[] args) {
        try {
            System.exit(run(List.of(args)));
        } catch (NoSuchFileException e) {
            System.err.println("recorder: no such file or folder: " + e.getFile());
        } catch (IOException | IllegalArgumentException e) {
            System.err.println("recorder: " + e.getMessage());
        }
        System.exit(1);
    }

    private static int run(List<String> args) throws IOException {
        String command = args.isEmpty() ? "" : args.get(0);
        if (command.equals("record") && args.size() == 2) {
            System.out.print(Driver.record(CATALOGUE, Recording.read(Path.of(args.get(1)))).text());
            return 0;
        }
        if (command.equals("check") && args.size() == 2) {
            return check(Path.of(args.get(1))) ? 0 : 1;
        }
        if (command.equals("generate") && args.size() >= 3 && args.get(2).matches("\\d+(,\\d+)*")) {
            generate(Path.of(args.get(1)), args.get(2).split(","), args.size() > 3 ? args.subList(3, args.size()) : CATALOGUE.names());
            return 0;
        }
        System.err.println(USAGE);
        return 2;
    }

    private static boolean check(Path folder) throws IOException {
        List<Path> files;
        try (var listing = Files.list(folder)) {
            files = listing.filter(file -> file.toString().endsWith(".jsonl")).sorted().toList();
        }
        if (files.isEmpty()) {
            throw new IOException(folder + " has no .jsonl file");
        }
        int matching = 0;
        for (Path file : files) {
            matching += matches(file) ? 1 : 0;
        }
        System.out.println(matching + " of " + files.size() + " recordings match Kafka Streams");
        return matching == files.size();
    }

    private static boolean matches(Path file) throws IOException {
        Recording recording = Recording.read(file);
        List<Step> actual = Driver.record(CATALOGUE, recording).steps();
        for (int i = 0; i < actual.size(); i++) {
            if (!actual.get(i).equals(recording.steps().get(i))) {
                System.out.printf("%s: step %d differs%n  recorded:      %s%n  Kafka Streams: %s%n",
                        file, i + 1, Recording.json(recording.steps().get(i)), Recording.json(actual.get(i)));
                return false;
            }
        }
        return true;
    }

    private static void generate(Path folder, String[] seeds, Collection<String> names) throws IOException {
        Files.createDirectories(folder);
        for (String name : names) {
            for (String seed : seeds) {
                Recording recording = Generator.generate(CATALOGUE, name, Long.parseLong(seed));
                Files.writeString(folder.resolve(name + "-" + seed + ".jsonl"), recording.text());
            }
        }
    }
}
