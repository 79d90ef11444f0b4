// Package docs holds the manual to the code.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

// files returns the text of each file with an extension, by path.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case path.Ext(name) != extension:
			return nil
		}
		data, err := fs.ReadFile(repository, name)
		texts[name] = string(data)
		return err
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found no %s files: %v", extension, err)
	}
	return texts
}

func withoutSpacing(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoCodeInTheDocsIsCompiledSomewhere(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, withoutSpacing(source))
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```")
	for page, text := range files(t, ".md") {
		for _, block := range blocks.FindAllStringSubmatch(text, -1) {
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, withoutSpacing(block[1])) }) {
				t.Errorf("%s shows code that is in no Go file; put it in an Example:\n%s", page, block[1])
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	code, links := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for page, text := range files(t, ".md") {
		for _, link := range links.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			if _, err := fs.Stat(repository, path.Join(path.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
