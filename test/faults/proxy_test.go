//go:build kafka && unix

package faults

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// proxy stands between the instances and one broker, to cut their connections.
type proxy struct {
	listener net.Listener
	broker   string
	links    sync.Map // of *link
}

type link struct {
	client, broker net.Conn
	deaf           atomic.Bool
}

func startProxy(t *testing.T, broker string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	p := &proxy{listener: listener, broker: broker}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn) {
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, broker: broker}
	p.links.Store(l, nil)
	defer p.links.Delete(l)

	// Either direction ends the link, and how it ended is the client's to find out.
	go func() {
		_, _ = io.Copy(broker, client)
		l.close()
	}()
	_, _ = io.Copy(l, broker)
	l.close()
}

// Write passes a reply on to the client, unless the link is deaf.
func (l *link) Write(reply []byte) (int, error) {
	if l.deaf.Load() {
		return len(reply), nil
	}
	return l.client.Write(reply)
}

func (l *link) close() {
	l.client.Close()
	l.broker.Close()
}

// cut closes every connection through the proxies. For the time deaf before
// that, requests reach the brokers but replies are lost, so that the clients
// cannot know which of their writes and commits took effect.
func cut(proxies []*proxy, deaf time.Duration) {
	var links []*link
	for _, p := range proxies {
		for l := range p.links.Range {
			links = append(links, l.(*link))
		}
	}
	for _, l := range links {
		l.deaf.Store(true)
	}
	time.Sleep(deaf)
	for _, l := range links {
		l.close()
	}
}
