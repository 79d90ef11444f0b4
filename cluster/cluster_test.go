package cluster_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/freshet-go/freshet/cluster"
)

func TestSecretsAreNeverPrinted(t *testing.T) {
	const secret = "sesame"
	sasl := cluster.SASL{Mechanism: cluster.Plain, User: "app", Password: secret}
	var out bytes.Buffer
	for _, value := range []any{sasl, &sasl, sasl.Password, cluster.Token{Value: secret}, cluster.Connection{SASL: &sasl}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb+"\n", value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		_ = json.MarshalWrite(&out, value) // some of them cannot be marshalled
	}
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, secret) {
			t.Errorf("leaked in %s", line)
		}
	}
}

func ExampleConnection() {
	connection := cluster.Connection{
		TLS: &tls.Config{MinVersion: tls.VersionTLS12},
		SASL: &cluster.SASL{
			Mechanism: cluster.SCRAMSHA512,
			User:      "iot",
			Password:  cluster.Secret(os.Getenv("KAFKA_PASSWORD")),
		},
		Compression: cluster.LZ4,
	}
	fmt.Println(connection.SASL.User, connection.SASL.Password)
	// Output: iot [redacted]
}

func ExampleConnection_mutualTLS() {
	certificate, err := tls.LoadX509KeyPair("client.crt", "client.key")
	if err != nil {
		fmt.Println(err)
		return
	}
	connection := cluster.Connection{
		TLS: &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}},
	}
	fmt.Println(len(connection.TLS.Certificates))
}

func ExampleSASL_oAuthBearer() {
	sasl := &cluster.SASL{
		Mechanism: cluster.OAuthBearer,
		Token: func(context.Context) (cluster.Token, error) {
			token, err := os.ReadFile("/var/run/secrets/kafka/token")
			return cluster.Token{Value: cluster.Secret(token)}, err
		},
	}
	fmt.Println(sasl.Mechanism)
	// Output: OAUTHBEARER
}
