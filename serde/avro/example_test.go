package avro_test

import (
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/freshet-go/freshet/serde"
	"github.com/freshet-go/freshet/serde/avro"
	"github.com/freshet-go/freshet/serde/registry"
)

func ExampleRegistered() {
	server := srfake.New()
	defer server.Close()
	url := server.URL()

	type Reading struct {
		Sensor  string  `avro:"sensor"`
		Celsius float64 `avro:"celsius"`
	}
	readings, err := avro.Registered[Reading](registry.Config{URLs: []string{url}}, `{
		"type": "record", "name": "Reading", "fields": [
			{"name": "sensor", "type": "string"},
			{"name": "celsius", "type": "double"}]}`)
	if err != nil {
		log.Panic(err)
	}

	at := serde.Context{Topic: "readings"}
	data, err := readings.Append(at, nil, Reading{"attic", 21.5})
	fmt.Printf("% x %v\n", data, err)
	fmt.Println(readings.Decode(at, data))
	// Output:
	// 00 00 00 00 01 0a 61 74 74 69 63 00 00 00 00 00 80 35 40 <nil>
	// {attic 21.5} <nil>
}
