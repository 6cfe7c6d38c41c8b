package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

var errLoginPending = errors.New("the kubeconfig's credential plugin has not answered; it may be waiting for someone to log in")

// login is the transport of a kubeconfig with an exec credential plugin. client-go runs the plugin
// in the middle of a request, where no deadline reaches it, and does not repeat a request whose token was refused.
type login struct {
	next http.RoundTripper
	// credentials runs the plugin, unless what it gave last time is still valid.
	credentials func() error
	// turn is held during that call, so that no goroutines pile up behind a plugin that hangs.
	turn chan struct{}
}

// newLogin returns nil if no plugin is used.
func newLogin(config *rest.Config, next http.RoundTripper) (*login, error) {
	transport, err := config.TransportConfig()
	if err != nil || config.ExecProvider == nil || transport.TLS.GetCertHolder == nil {
		return nil, err
	}
	// This is client-go's one way to the plugin without a request. It fetches a token just as it does a certificate.
	credentials := func() error {
		_, err := transport.TLS.GetCertHolder.GetCert()
		return err
	}
	return &login{next: next, credentials: credentials, turn: make(chan struct{}, 1)}, nil
}

// wait returns once there are credentials.
func (l *login) wait(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return errLoginPending
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-l.turn }()
		done <- l.credentials()
	}()
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("the kubeconfig's credential plugin failed: %w", err)
		}
		return nil
	case <-ctx.Done():
		return errLoginPending
	}
}

// RoundTrip repeats a refused read once, since client-go has asked the plugin for new credentials by then.
func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || request.Method != http.MethodGet {
		return response, err
	}
	_ = response.Body.Close()
	return l.send(request)
}

// send gives up when the request does, even if client-go is running the plugin after a refusal.
func (l *login) send(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := l.wait(ctx); err != nil {
		return nil, err
	}
	type answer struct {
		response *http.Response
		err      error
	}
	answers := make(chan answer)
	go func() {
		// client-go writes the token into the request that it is given.
		response, err := l.next.RoundTrip(utilnet.CloneRequest(request))
		select {
		case answers <- answer{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case a := <-answers:
		return a.response, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// LogIn runs the kubeconfig's credential plugin, if there is one and its last answer has expired.
// The plugin may prompt or open a browser, so it gets as long as ctx allows, and Progress is told to show nothing.
func (c *Cluster) LogIn(ctx context.Context) error {
	if c.login == nil {
		return nil
	}
	c.report("")
	if err := c.login.wait(ctx); err != nil {
		return fmt.Errorf("cannot use the cluster at %s: %w", c.config.Host, errors.Join(err, ctx.Err()))
	}
	return nil
}
