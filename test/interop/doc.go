// Package interop tests Freshet beside Kafka Streams, on Apache Kafka:
//
//	scripts/with-kafka go test ./test/interop
package interop
