// Package security tests TLS, SASL, ACLs and compression on an Apache Kafka
// broker of its own:
//
//	scripts/with-kafka go test ./test/security
package security
