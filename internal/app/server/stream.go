package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/monitor"
)

// heartbeat is well within the time after which proxies end a silent connection.
const heartbeat = 15 * time.Second

// stream sends server-sent events. It ends for a client that falls behind, which then reads the findings anew.
func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	if r.Method == http.MethodHead {
		return
	}
	updates, cancel := s.Monitor.Subscribe()
	defer cancel()
	connection := http.NewResponseController(w)
	for {
		var update monitor.Update
		select {
		case <-r.Context().Done():
			return
		case <-time.After(heartbeat):
			update.Status = s.Monitor.Status()
		case next, open := <-updates:
			if update = next; !open {
				return
			}
		}
		_ = connection.SetWriteDeadline(time.Now().Add(patience))
		for _, change := range update.Changes {
			if send(w, string(change.Kind), change.Finding) != nil {
				return
			}
		}
		if send(w, "status", update.Status) != nil || connection.Flush() != nil {
			return
		}
	}
}

func send[T finding.Finding | monitor.Status](w io.Writer, name string, data T) error {
	encoded, err := json.Marshal(data)
	if err == nil {
		_, err = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, encoded)
	}
	return err
}
