package recorder;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import recorder.Entry.Source;
import recorder.Recording.Header;
import recorder.Recording.Input;
import recorder.Recording.Step;

/** Writes a random script for a topology, clear of its open cases, and records it. A seed always gives the same one. */
final class Generator {
    private static final int STEPS = 120;
    private static final List<String> KEYS = List.of("a", "ab", "b");
    private static final List<String> TAGS = List.of("a", "ab", "b", "z");

    private final Entry entry;
    private final Random random;
    private final List<Step> steps = new ArrayList<>();

    private Generator(Entry entry, Random random) {
        this.entry = entry;
        this.random = random;
    }

    static Recording generate(Catalogue catalogue, String topology, long seed) throws IOException {
        Generator generator = new Generator(catalogue.get(topology), new Random(Objects.hash(topology, seed)));
        while (generator.steps.size() < STEPS) {
            generator.extend();
        }
        return new Recording(Header.of(topology, seed), generator.steps);
    }

    /** Adds steps until the script is whole, or one's output shows an open case: a driver cannot take a step back. */
    private void extend() throws IOException {
        try (Driver driver = new Driver(entry)) {
            steps.forEach(driver::run);
            while (steps.size() < STEPS) {
                steps.add(driver.run(nextStep()));
                if (entry.openCases.shownBy(steps)) {
                    steps.remove(steps.size() - 1);
                    return;
                }
            }
        }
    }

    private Step nextStep() {
        if (entry.usesWallClock && oneIn(8)) {
            return new Step(null, 1L + random.nextInt(oneIn(4) ? 350 : 100), null);
        }
        List<Input> earlier = steps.stream().map(Step::in).filter(Objects::nonNull).toList();
        while (true) {
            Input next = randomInput(OpenCases.clock(earlier.stream()));
            if (!entry.openCases.enteredBy(earlier, next)) {
                return new Step(next, null, null);
            }
        }
    }

    /** The step's number makes every value unique. */
    private Input randomInput(long now) {
        Source source = pick(entry.sources);
        String key = source.nullKeys() && oneIn(25) ? null : pick(KEYS);
        String value = source.nullValues() && oneIn(5) ? null : pick(TAGS) + (steps.size() + 1);
        return new Input(source.topic(), key, value, Math.max(0, now + timeStep()));
    }

    /** Mostly a little ahead, often a little behind, and now and then far off either way. */
    private int timeStep() {
        int kind = random.nextInt(20);
        if (kind == 0) {
            return random.nextInt(10, 42);
        }
        if (kind <= 2) {
            return -random.nextInt(10, 42);
        }
        return kind <= 8 ? -random.nextInt(10) : random.nextInt(5);
    }

    private boolean oneIn(int n) {
        return random.nextInt(n) == 0;
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
