package conformance

import (
	"strconv"
	"strings"
)

// The functions that the catalogue's topologies are made of; README.md defines them.

func tag(v string) string {
	return v[:len(v)-len(strings.TrimLeft(v, "abcdefghijklmnopqrstuvwxyz"))]
}

func keep(_, v string) bool { return tag(v) != "a" }

func lastBytes(s string) string { return s[max(0, len(s)-32):] }

func add(s, v string) string   { return lastBytes(s + "+" + v) }
func sub(s, v string) string   { return lastBytes(s + "-" + v) }
func merge(s, v string) string { return lastBytes(s + "|" + v) }

func pair(l, r string) string { return l + "&" + r }

func orBlank(v *string) string {
	if v == nil {
		return "_"
	}
	return *v
}

func leftPair(l string, r *string) string { return pair(l, orBlank(r)) }
func outerPair(l, r *string) string       { return pair(orBlank(l), orBlank(r)) }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func byTag(_, v string) string { return tag(v) }

func tagAndValue(_, v string) (string, string) { return tag(v), v }

func foreignKey(v string) (string, bool) { return tag(v), tag(v) != "z" }
