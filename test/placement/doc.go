// Package placement tests who gets which record, and when, with several
// instances on the Kafka cluster that FRESHET_BROKERS names:
//
//	scripts/with-kafka go test ./test/placement
package placement
