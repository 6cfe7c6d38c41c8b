// Package audit reads who evicted or deleted pods from an API server's audit log:
// as the server writes it, and as EKS, GKE and AKS export it.
package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// Log is the requests of any number of audit logs.
type Log struct {
	requests []request
	// Newest is the time of the last entry, whatever that is about.
	Newest time.Time
}

// request is one attempt to evict or delete a pod.
type request struct {
	at             time.Time
	evicts         bool
	namespace, pod string
	user, agent    string
	// answer is empty if it was granted.
	answer string
	origin string
}

// nested is a value that some exports write as a string of JSON.
type nested[T any] struct{ value T }

func (n *nested[T]) UnmarshalJSON(text []byte) error {
	var inner string
	if json.Unmarshal(text, &inner) == nil {
		text = []byte(inner)
	}
	// What has another form is simply not there.
	_ = json.Unmarshal(text, &n.value)
	return nil
}

// entry has the fields of every form. Field names match in any letter case, which covers AKS's tables.
type entry struct {
	Stage, Verb, RequestURI, UserAgent string
	User                               nested[struct{ Username string }]
	ImpersonatedUser                   nested[struct{ Username string }]
	ResponseStatus                     nested[struct {
		Code    int
		Message string
		Details struct{ Causes []metav1.StatusCause }
	}]
	// RequestObject is there only at the higher audit levels.
	RequestObject nested[struct {
		DryRun        []string
		DeleteOptions struct{ DryRun []string }
	}]
	RequestReceivedTimestamp, RequestReceivedTime, TimeGenerated, Timestamp stamp

	// ProtoPayload is GKE's.
	ProtoPayload *struct {
		MethodName, ResourceName string
		AuthenticationInfo       struct{ PrincipalEmail string }
		RequestMetadata          struct{ CallerSuppliedUserAgent string }
		Status                   struct {
			Code    int
			Message string
		}
	}

	// The others wrap entries: CloudWatch's events and query results, Azure's diagnostics, and the API's own lists.
	Message    json.RawMessage
	AtMessage  json.RawMessage `json:"@message"`
	Value      json.RawMessage
	Log        json.RawMessage
	LogS       json.RawMessage `json:"log_s"`
	Properties json.RawMessage
	Events     json.RawMessage
	Results    json.RawMessage
	Records    json.RawMessage
	Items      json.RawMessage
	Entries    json.RawMessage
}

var markers = regexp.MustCompile(`audit\.k8s\.io/v1\\*"|"(?:requestURI|RequestUri)\\*"|protoPayload"?:`)

// Mentions is true of a text that has an audit entry in it.
func Mentions(text []byte) bool {
	return (bytes.Contains(text, []byte("equestU")) || bytes.Contains(text, []byte("protoPayload")) || bytes.Contains(text, []byte("audit.k8s.io"))) && markers.Match(text)
}

// Take reads one JSON value, and is true if that holds an audit entry.
func (l *Log) Take(value []byte, origin string) bool { return l.take(value, origin, 6) }

func (l *Log) take(value []byte, origin string, depth int) (found bool) {
	var e entry
	var list []json.RawMessage
	var text string
	switch value = bytes.TrimSpace(value); {
	case depth == 0 || len(value) == 0:
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		return l.take([]byte(text), origin, depth-1)
	case value[0] == '[' && json.Unmarshal(value, &list) == nil:
	case value[0] != '{' || json.Unmarshal(value, &e) != nil:
	case e.RequestURI != "" || e.ProtoPayload != nil:
		l.note(&e, origin)
		return true
	default:
		list = []json.RawMessage{e.Message, e.AtMessage, e.Value, e.Log, e.LogS, e.Properties, e.Events, e.Results, e.Records, e.Items, e.Entries}
	}
	for _, inner := range list {
		found = l.take(inner, origin, depth-1) || found
	}
	return found
}

var (
	podPath = regexp.MustCompile(`v1/namespaces/([^/]+)/pods/([^/?]+)(/eviction)?(?:\?(.*))?$`)
	// own are the users that delete pods as a matter of course.
	own = regexp.MustCompile(`^system:node:|^kubelet|^system:kube-controller-manager$|:kube-system:(?:replicaset|replication|statefulset|daemon-set|job|namespace)-controller$|garbage-collector$`)
)

func (l *Log) note(e *entry, origin string) {
	status := e.ResponseStatus.value
	r := request{at: e.time(), user: cmp.Or(e.ImpersonatedUser.value.Username, e.User.value.Username), agent: e.UserAgent, origin: origin}
	path, verb, granted := e.RequestURI, e.Verb, status.Code < http.StatusMultipleChoices
	if p := e.ProtoPayload; p != nil {
		// Its codes are gRPC's.
		path, verb, granted = p.ResourceName, p.MethodName[strings.LastIndexByte(p.MethodName, '.')+1:], p.Status.Code == 0
		r.user, r.agent, status.Message = p.AuthenticationInfo.PrincipalEmail, p.RequestMetadata.CallerSuppliedUserAgent, p.Status.Message
		if p.Status.Code == 8 {
			status.Code = http.StatusTooManyRequests
		}
	}
	l.Newest = kube.Newest(l.Newest, r.at)
	m := podPath.FindStringSubmatch(path)
	body := e.RequestObject.value
	if m == nil || strings.Contains(m[4], "dryRun") || len(body.DryRun)+len(body.DeleteOptions.DryRun) > 0 || (e.Stage != "" && e.Stage != "ResponseComplete") {
		return
	}
	r.namespace, r.pod, r.evicts = m[1], m[2], m[3] != ""
	if (r.evicts && verb != "create") || (!r.evicts && (verb != "delete" || !granted || own.MatchString(r.user))) {
		return
	}
	if !granted {
		r.answer = cmp.Or(status.Message, fmt.Sprint("status ", status.Code))
		if status.Message == "" && status.Code == http.StatusTooManyRequests {
			r.answer += ", as for a disruption budget"
		}
		for _, cause := range status.Details.Causes {
			r.answer += " " + cause.Message
		}
	}
	r.agent, _, _ = strings.Cut(r.agent, " ")
	l.requests = append(l.requests, r)
}

func (e *entry) time() time.Time {
	for _, field := range []stamp{e.RequestReceivedTimestamp, e.RequestReceivedTime, e.TimeGenerated, e.Timestamp} {
		if !field.IsZero() {
			return field.Time
		}
	}
	return time.Time{}
}

// stamp is a time that may be in a form that is not understood.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(text []byte) error {
	// Query tools part the date from the time with a space, and leave out the zone if it is UTC.
	written := strings.Replace(strings.Trim(string(text), `"`), " ", "T", 1)
	for _, zone := range []string{"Z07:00", "Z0700", "Z07", "", " UTC"} {
		if t, err := time.Parse("2006-01-02T15:04:05"+zone, written); err == nil {
			s.Time = t
		}
	}
	return nil
}

// Events yields each request as an event about its pod, with the file and line that it is from.
func (l *Log) Events(yield func(*corev1.Event, string) bool) {
	type once struct {
		at        int64
		pod, user string
	}
	seen := map[once]bool{}
	for i, r := range l.requests {
		// Exports overlap.
		key := once{r.at.UnixNano(), r.namespace + "/" + r.pod, r.user}
		if seen[key] && !r.at.IsZero() {
			continue
		}
		seen[key] = true
		e := &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: fmt.Sprintf("audit-%09d", i)}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: r.namespace, Name: r.pod},
			Reason: message.Audit, Message: message.Audited(r.evicts, r.user, r.agent, r.answer), Type: corev1.EventTypeNormal, LastTimestamp: metav1.NewTime(r.at),
		}
		if !yield(e, r.origin) {
			return
		}
	}
}
