package codec

import (
	"fmt"
	"regexp"
)

// MaxTopicName is Kafka's limit on the length of a topic's name.
const MaxTopicName = 249

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// CheckName refuses a name that cannot be, or be part of, a topic's name.
func CheckName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", what)
	case len(name) > MaxTopicName:
		return fmt.Errorf("the %s %.40q… has %d characters; Kafka allows %d", what, name, len(name), MaxTopicName)
	case name == "." || name == ".." || !legalName.MatchString(name):
		return fmt.Errorf("the %s %q is not legal in Kafka: use letters, digits, '.', '_' and '-'", what, name)
	}
	return nil
}
