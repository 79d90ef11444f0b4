// Package schemas tests the registry's serdes where they meet a failing
// registry, the engine and the topic client.
package schemas
