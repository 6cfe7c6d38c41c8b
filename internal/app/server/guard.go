package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// maxBody is the size of the largest request on any route.
const maxBody = 16 << 20

// guard keeps the pages of other sites from using a browser to reach the server.
func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case !s.allows(r.Host):
			fail(w, http.StatusForbidden, "the server does not answer to this host name; allow it with --allow-host")
		case origins.Check(r) != nil:
			fail(w, http.StatusForbidden, "requests from other origins are refused")
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

// allows takes every address, because it takes a name to point a site at this server by changing its DNS record.
func (s *server) allows(host string) bool {
	host = hostName(host)
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return true
	}
	return slices.ContainsFunc(s.Hosts, func(allowed string) bool { return allowed == "*" || hostName(allowed) == host })
}

func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

// private asks for the token.
func (s *server) private(next http.Handler) http.Handler {
	// Digests are compared, so that not even the token's length shows in the time that it takes.
	want := sha256.Sum256([]byte(s.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if s.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="whystuck"`)
			fail(w, http.StatusUnauthorized, "send the server's token as Authorization: Bearer TOKEN")
			return
		}
		next.ServeHTTP(w, r)
	})
}
