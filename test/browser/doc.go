// Package browser tests the status page in Chromium, against real dynd processes. It needs
// chromium on the PATH, and the build tag browser:
//
//	go test -tags browser ./test/browser [-args -screenshots DIR]
package browser
