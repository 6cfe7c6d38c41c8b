package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// progress says on standard error what a long run is doing: in one line that is
// rewritten on a terminal, and otherwise in a line every few seconds.
type progress struct {
	stop func()

	stderr   io.Writer
	width    int
	terminal bool

	mutex sync.Mutex
	// doing is empty while the terminal has to be left alone, as it does for a credential plugin's prompt.
	doing string
	shown bool
}

func startProgress(p Process) *progress {
	state, done := &progress{stderr: p.Stderr}, make(chan struct{})
	state.width, state.terminal = terminalWidth(p.Stderr)
	patience, pace := 3*time.Second, 3*time.Second
	if state.terminal {
		patience, pace = 700*time.Millisecond, 200*time.Millisecond
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		for wait := patience; ; wait = pace {
			select {
			case <-done:
				return
			case <-time.After(wait):
				state.show()
			}
		}
	})
	state.stop = sync.OnceFunc(func() {
		close(done)
		writer.Wait()
		state.set("")
	})
	return state
}

func (p *progress) show() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.doing == "" {
		return
	}
	doing := strings.ReplaceAll(redact.Printable(p.doing), "\n", " ") + "…"
	if p.terminal {
		p.shown = true
		_, _ = fmt.Fprintf(p.stderr, "\r%-*.*s", p.width-1, p.width-1, doing)
	} else {
		_, _ = fmt.Fprintln(p.stderr, "whystuck:", doing)
	}
}

// set says what is being done. With "" it clears the line before it returns.
func (p *progress) set(doing string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.doing = doing; doing == "" && p.shown {
		p.shown = false
		_, _ = fmt.Fprint(p.stderr, "\r", strings.Repeat(" ", p.width-1), "\r")
	}
}
