//go:build kafka

package security

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/topic"
)

func overTLS(sasl *cluster.SASL) cluster.Connection {
	return cluster.Connection{TLS: trusting(authority), SASL: sasl}
}

func TestEngineAndTopicClientWorkOverEachKindOfConnection(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		listener   string
		connection cluster.Connection
	}{
		"TLS":               {tlsOnly, overTLS(nil)},
		"mutual TLS":        {mutualTLS, cluster.Connection{TLS: trusting(authority, *issue(superUser, authority))}},
		"PLAIN":             {saslTLS, overTLS(login(cluster.Plain, superUser, password))},
		"PLAIN without TLS": {saslClear, cluster.Connection{SASL: login(cluster.Plain, superUser, password)}},
		"SCRAM-SHA-256":     {saslTLS, overTLS(login(cluster.SCRAMSHA256, superUser, password))},
		"SCRAM-SHA-512":     {saslTLS, overTLS(login(cluster.SCRAMSHA512, superUser, password))},
		"OAUTHBEARER":       {saslTLS, overTLS(bearer(validToken))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.listener, c.connection)
			r.prepare(r.asApplication())
			r.runTwice()
			r.check(r.client.Topic(r.counts, text, long).Delete(r.ctx))
		})
	}
}

func TestRefusedCredentialsAreNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		listener   string
		connection cluster.Connection
		words      []string
	}{
		"wrong PLAIN password":         {saslTLS, overTLS(login(cluster.Plain, superUser, wrongPassword)), []string{"wrong password", superUser}},
		"wrong SCRAM-SHA-256 password": {saslTLS, overTLS(login(cluster.SCRAMSHA256, superUser, wrongPassword)), []string{"wrong password", superUser}},
		"wrong SCRAM-SHA-512 password": {saslTLS, overTLS(login(cluster.SCRAMSHA512, superUser, wrongPassword)), []string{"wrong password", superUser}},
		"unknown user":                 {saslTLS, overTLS(login(cluster.SCRAMSHA512, "nobody", password)), []string{"unknown user", "nobody"}},
		"expired token":                {saslTLS, overTLS(bearer(expiredToken)), []string{"OAuth token"}},
		"malformed token":              {saslTLS, overTLS(bearer(wrongPassword)), []string{"OAuth token"}},
		"mechanism not offered": {
			saslClear, cluster.Connection{SASL: login(cluster.SCRAMSHA512, superUser, password)}, []string{"does not offer", "SCRAM-SHA-512"},
		},
		"untrusted broker":      {tlsOnly, cluster.Connection{TLS: trusting(stranger)}, []string{"broker's certificate is not trusted"}},
		"no client certificate": {mutualTLS, overTLS(nil), []string{"client certificate"}},
		"untrusted client certificate": {
			mutualTLS, cluster.Connection{TLS: trusting(authority, *issue(superUser, stranger))}, []string{"client certificate"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.listener, c.connection)
			for _, connect := range r.connectors() {
				r.refused(connect(), cluster.ErrAuthentication, c.words...)
			}
		})
	}
}

// A broker just hangs up on these, so the client tries until its timeout.
func TestMissingSettingsAreSuggested(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		listener   string
		connection cluster.Connection
		missing    string
	}{
		"no TLS":  {tlsOnly, cluster.Connection{}, "TLS"},
		"no SASL": {saslTLS, overTLS(nil), "SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			newRig(t, c.listener, c.connection).givesUp(c.missing)
		})
	}
}

func TestFailureToGetATokenIsReported(t *testing.T) {
	connection := overTLS(&cluster.SASL{Mechanism: cluster.OAuthBearer, Token: func(context.Context) (cluster.Token, error) {
		return cluster.Token{}, errors.New("the identity provider is down")
	}})
	newRig(t, saslTLS, connection).givesUp("getting an OAuth token: the identity provider is down")
}

// connectors make the first contact of the engine and of the topic client.
func (r *rig) connectors() []func() error {
	return []func() error{r.run, func() error {
		_, err := topic.Connect(r.ctx, topic.Config{Brokers: r.cfg.Brokers, Connection: r.cfg.Connection})
		return err
	}}
}

// givesUp checks the reason given when the timeout ends. There is one only if
// the broker has answered by then, so a slow broker gets a longer timeout.
func (r *rig) givesUp(reason string) {
	r.Helper()
	timeout := &r.cfg.Connection.Timeout
	*timeout = time.Second
	for _, connect := range r.connectors() {
		err := connect()
		for errors.Is(err, cluster.ErrUnreachable) && !strings.Contains(err.Error(), reason) && *timeout < time.Minute {
			*timeout *= 2
			err = connect()
		}
		r.refused(err, cluster.ErrUnreachable, reason)
	}
}
