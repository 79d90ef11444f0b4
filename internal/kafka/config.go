package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/freshet-go/freshet/cluster"
	"github.com/freshet-go/freshet/internal/stall"
)

const defaultTimeout = 10 * time.Second

// Config says which cluster to reach, and how.
type Config struct {
	Brokers    []string
	Connection cluster.Connection
	// Logger gets a warning when retries go on for long. Nil discards.
	Logger *slog.Logger
	// Stalls, if set, is told of requests that keep failing or are throttled.
	Stalls *stall.Monitor
	// Tune can override any of sarama's settings.
	Tune func(*sarama.Config)
}

// Validate reports what is wrong with c, without connecting.
func (c Config) Validate() error {
	_, err := c.sarama()
	return err
}

var codecs = map[cluster.Compression]kgo.CompressionCodec{
	cluster.Uncompressed: kgo.NoCompression(),
	cluster.Gzip:         kgo.GzipCompression(),
	cluster.Snappy:       kgo.SnappyCompression(),
	cluster.LZ4:          kgo.Lz4Compression(),
	cluster.Zstd:         kgo.ZstdCompression(),
}

func (c Config) sarama() (*sarama.Config, error) {
	if len(c.Brokers) == 0 {
		return nil, errors.New("no brokers are given: list at least one as host:port")
	}
	for _, addr := range c.Brokers {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, fmt.Errorf("broker %q is not of the form host:port", addr)
		}
	}
	if _, known := codecs[c.Connection.Compression]; !known {
		return nil, fmt.Errorf("compression %d is not one of package cluster's codecs", c.Connection.Compression)
	}
	if c.Connection.Timeout < 0 {
		return nil, fmt.Errorf("the connection timeout %v is negative", c.Connection.Timeout)
	}
	conf := sarama.NewConfig()
	conf.ClientID = cmp.Or(c.Connection.ClientID, "freshet")
	timeout := cmp.Or(c.Connection.Timeout, defaultTimeout)
	conf.Net.DialTimeout = timeout
	conf.Net.ReadTimeout = timeout
	conf.Net.WriteTimeout = timeout
	conf.Net.TLS.Enable = c.Connection.TLS != nil
	conf.Net.TLS.Config = c.Connection.TLS
	if err := setSASL(conf, c.Connection.SASL); err != nil {
		return nil, err
	}
	if c.Tune != nil {
		c.Tune(conf)
	}
	conf.Version, conf.ApiVersionsRequest = sarama.MaxVersion, true // each request's version is negotiated
	// sarama cannot negotiate with version 0 of the handshake, and every broker from Kafka 1.0 has this one.
	conf.Net.SASL.Version = sarama.SASLHandshakeV1
	return conf, conf.Validate()
}
