// Package browser tests the web console in headless Chromium. Its tests need the
// build tag "browser", and fail if chromium is not on the PATH:
//
//	go test -tags browser ./test/browser
//
// Adding -screenshots DIR saves a picture of each page.
package browser
