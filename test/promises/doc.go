// Package promises holds Freshet to what it has released: its exported API, its
// stored formats, and what a program that uses it must link.
package promises
