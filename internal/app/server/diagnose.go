package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/text/redact"
)

const parallelPastes = 2

// diagnose handles the body on its own. Nothing of it is kept, and nothing of the watched cluster is used.
func (s *server) diagnose(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	select {
	case s.pastes <- struct{}{}:
		defer func() { <-s.pastes }()
	case <-ctx.Done():
		fail(w, http.StatusServiceUnavailable, "the server is busy with other texts; try again")
		return
	}
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(r.Body)
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		fail(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the text is larger than %d MiB; give it to `whystuck -f` instead", maxBody>>20))
		return
	} else if err != nil {
		fail(w, http.StatusBadRequest, "the body broke off")
		return
	}
	switch report, err := s.diagnoseText(ctx, body); {
	case ctx.Err() != nil:
		fail(w, http.StatusServiceUnavailable, "diagnosing the text takes too long; give it to `whystuck -f` instead")
	case err != nil:
		fail(w, http.StatusUnprocessableEntity, redact.Text(err.Error()))
	default:
		answer(w, http.StatusOK, report)
	}
}

func (s *server) diagnoseText(ctx context.Context, body []byte) (*finding.Report, error) {
	evidence, err := files.Load(ctx, []string{files.Stdin}, files.Options{Stdin: bytes.NewReader(body), Plain: true})
	if err != nil {
		return nil, err
	}
	return diagnose.Run(ctx, evidence, rule.Question{Thresholds: s.Question.Thresholds, NoLogs: s.Question.NoLogs})
}
