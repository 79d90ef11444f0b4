package protobuf_test

import (
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/serde/protobuf"
	"github.com/freshet-go/freshet/serde/registry"
)

func ExampleRegistered() {
	server := srfake.New()
	defer server.Close()
	url := server.URL()

	durations, err := protobuf.Registered(registry.Config{URLs: []string{url}}, &durationpb.Duration{})
	if err != nil {
		log.Panic(err)
	}

	at := serde.Context{Topic: "laps"}
	data, err := durations.Append(at, nil, &durationpb.Duration{Seconds: 90})
	fmt.Printf("% x %v\n", data, err)
	lap, err := durations.Decode(at, data)
	fmt.Println(lap.AsDuration(), err)
	// Output:
	// 00 00 00 00 01 00 08 5a <nil>
	// 1m30s <nil>
}
