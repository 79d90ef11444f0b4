package cluster

import (
	"context"
	"fmt"
	"io"
)

// SASL holds the credentials that a connection presents. Plain and OAuthBearer
// send their secret as it is, so use them with TLS.
type SASL struct {
	Mechanism Mechanism
	// User and Password serve every mechanism but OAuthBearer.
	User     string
	Password Secret
	// Token serves OAuthBearer. It is called, possibly from several goroutines,
	// whenever a connection authenticates, so it should cache its token.
	Token func(context.Context) (Token, error)
}

// Format prints the mechanism and the user only.
func (s SASL) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "{%s %s}", s.Mechanism, s.User) }

// Mechanism is a SASL mechanism, by its name in Kafka.
type Mechanism string

// The supported mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	SCRAMSHA256 Mechanism = "SCRAM-SHA-256"
	SCRAMSHA512 Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
)

// Token is an OAuth 2 bearer token.
type Token struct {
	Value Secret
	// Extensions are SASL extensions, which some hosted clusters ask for.
	Extensions map[string]string
}

// Secret is a string that prints, logs and marshals as "[redacted]".
type Secret string

const redacted = "[redacted]"

// Format hides the secret from every verb of package fmt.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the secret from encoders and from log/slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
