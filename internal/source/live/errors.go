package live

import (
	"context"
	"errors"
	"net"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/whystuck/whystuck/internal/text/phrase"
)

var errNotKubernetes = errors.New("it does not answer like a Kubernetes API server")

// declined is a read that was left out on purpose.
type declined string

func (d declined) Error() string { return string(d) }

// answered is true if the server took the request from this user, whatever it made of it.
func answered(err error) bool {
	var status apierrors.APIStatus
	return err == nil || (errors.As(err, &status) && !apierrors.IsUnauthorized(err))
}

// broken is true of a failure that, unlike a lack of rights, nobody meant to happen.
func broken(err error) bool { return err != nil && !apierrors.IsForbidden(err) }

func timedOut(err error) bool {
	var network net.Error
	return errors.Is(err, context.DeadlineExceeded) || (errors.As(err, &network) && network.Timeout())
}

// explain describes a failure for the list of what was not checked. It is empty for nil.
func explain(err error) string {
	var request *url.Error
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errLoginPending):
		return errLoginPending.Error()
	case apierrors.IsForbidden(err):
		return "forbidden"
	case apierrors.IsUnauthorized(err):
		return "the server does not accept the credentials; log in again"
	case apierrors.IsTooManyRequests(err):
		return "the server kept answering 429 Too Many Requests"
	case timedOut(err):
		return "no answer in time"
	case errors.As(err, &request):
		return phrase.Quote(request.Err.Error())
	}
	return phrase.Or(phrase.Quote(err.Error()), "the server answered with an error")
}
