package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// How the page looks and behaves is tested in a browser, in test/browser.

func TestOnlyThePageAndItsFilesAreServed(t *testing.T) {
	for _, c := range []struct {
		method, path string
		code         int
		contentType  string
	}{
		{http.MethodGet, "/", http.StatusOK, "text/html"},
		{http.MethodGet, "/static/main.js", http.StatusOK, "text/javascript"},
		{http.MethodGet, "/static/base.css", http.StatusOK, "text/css"},
		{http.MethodGet, "/static/", http.StatusNotFound, "text/plain"},
		{http.MethodGet, "/static/..%2Fpage.html", http.StatusNotFound, "text/plain"},
		{http.MethodGet, "/page.html", http.StatusNotFound, "text/plain"},
		{http.MethodPost, "/", http.StatusMethodNotAllowed, "text/plain"},
	} {
		w := httptest.NewRecorder()
		Handler().ServeHTTP(w, httptest.NewRequest(c.method, c.path, nil))
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != c.code || !strings.HasPrefix(w.Header().Get("Content-Type"), c.contentType) || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s %s: %d %v", c.method, c.path, w.Code, w.Header())
		}
	}
}
