package console_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The DSL names each operator by a string that is the name of one of its methods.
func TestEveryKindOfOperatorHasASentence(t *testing.T) {
	addNoOperator := []string{"Build", "DropStore", "MigrateStore", "RenameStore", "SetErrorPolicy", "SetTracer", "StartingWith", "WindowedBy", "WindowedBySession"}
	sentences, err := os.ReadFile("assets/operators.js")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("../../stream/*.go")
	kinds := 0
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range regexp.MustCompile(`"(?:Try)?([A-Z][A-Za-z]+)"`).FindAllStringSubmatch(string(source), -1) {
			kinds++
			if kind := found[1]; !slices.Contains(addNoOperator, kind) && !strings.Contains(string(sentences), "\n  "+kind+": ") {
				t.Errorf("%s, of %s, has none", kind, file)
			}
		}
	}
	if kinds == 0 {
		t.Error("no kind was found")
	}
}
