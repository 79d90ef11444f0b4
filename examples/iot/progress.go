package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// progress says every two seconds what the program is doing, so a short run says nothing.
type progress struct {
	describe atomic.Pointer[func() string]
	stop     func()
}

func showProgress(out io.Writer) *progress {
	p := &progress{}
	p.report("starting", nil)
	done := make(chan struct{})
	var printing sync.WaitGroup
	printing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(2 * time.Second):
				fmt.Fprintln(out, (*p.describe.Load())())
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(done)
		printing.Wait()
	})
	return p
}

// report names the present stage. howFar may be nil.
func (p *progress) report(stage string, howFar func() string) {
	p.describe.Store(new(func() string {
		if howFar == nil {
			return stage + "…"
		}
		return stage + ": " + howFar()
	}))
}
