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
	// Every line of a text passes here, and these are much cheaper than the expression.
	mayMatch := hasRequestURI(text) || bytes.Contains(text, []byte("protoPayload")) || bytes.Contains(text, []byte("audit.k8s.io"))
	return mayMatch && markers.Match(text)
}

// hasRequestURI allows for the field's spellings: requestURI and RequestUri.
func hasRequestURI(text []byte) bool { return bytes.Contains(text, []byte("equestU")) }

// maxWrapping is how many levels of other JSON may be around an entry.
const maxWrapping = 6

// Take reads one JSON value, and is true if that holds an audit entry.
func (l *Log) Take(value []byte, origin string) bool { return l.take(value, origin, maxWrapping) }

func (l *Log) take(value []byte, origin string, depth int) (found bool) {
	value = bytes.TrimSpace(value)
	if depth == 0 || len(value) == 0 {
		return false
	}
	var wrapped []json.RawMessage
	switch value[0] {
	case '"':
		var text string
		return json.Unmarshal(value, &text) == nil && l.take([]byte(text), origin, depth-1)
	case '[':
		if json.Unmarshal(value, &wrapped) != nil {
			return false
		}
	case '{':
		var e entry
		if json.Unmarshal(value, &e) != nil {
			return false
		}
		if e.RequestURI != "" || e.ProtoPayload != nil {
			l.add(&e, origin)
			return true
		}
		wrapped = []json.RawMessage{
			e.Message, e.AtMessage, e.Value, e.Log, e.LogS, e.Properties, e.Events, e.Results, e.Records, e.Items, e.Entries,
		}
	}
	for _, inner := range wrapped {
		found = l.take(inner, origin, depth-1) || found
	}
	return found
}

var (
	podPath = regexp.MustCompile(`v1/namespaces/([^/]+)/pods/([^/?]+)(/eviction)?(?:\?(.*))?$`)
	// routineDeleters are the users that delete pods as a matter of course.
	routineDeleters = regexp.MustCompile(`^system:node:|^kubelet|^system:kube-controller-manager$|` +
		`:kube-system:(?:replicaset|replication|statefulset|daemon-set|job|namespace)-controller$|garbage-collector$`)
)

// add keeps an entry if it is an attempt to evict a pod, or a deletion that is not routine.
func (l *Log) add(e *entry, origin string) {
	e.convertFromGKE()
	l.Newest = kube.Newest(l.Newest, e.time())
	m := podPath.FindStringSubmatch(e.RequestURI)
	isFinal := e.Stage == "" || e.Stage == "ResponseComplete"
	if m == nil || !isFinal || e.isDryRun(m[4]) {
		return
	}
	agent, _, _ := strings.Cut(e.UserAgent, " ")
	r := request{
		at: e.time(), evicts: m[3] != "", namespace: m[1], pod: m[2],
		user: cmp.Or(e.ImpersonatedUser.value.Username, e.User.value.Username), agent: agent,
		answer: e.refusal(), origin: origin,
	}
	isEviction := r.evicts && e.Verb == "create"
	isDeletion := !r.evicts && e.Verb == "delete" && r.answer == ""
	if isEviction || (isDeletion && !routineDeleters.MatchString(r.user)) {
		l.requests = append(l.requests, r)
	}
}

// convertFromGKE puts what GKE logs into the API server's own fields.
func (e *entry) convertFromGKE() {
	p := e.ProtoPayload
	if p == nil {
		return
	}
	e.RequestURI = p.ResourceName
	e.Verb = p.MethodName[strings.LastIndexByte(p.MethodName, '.')+1:]
	e.User.value.Username = p.AuthenticationInfo.PrincipalEmail
	e.UserAgent = p.RequestMetadata.CallerSuppliedUserAgent
	// Its codes are gRPC's.
	const ok, resourceExhausted = 0, 8
	status := &e.ResponseStatus.value
	status.Message = p.Status.Message
	switch p.Status.Code {
	case ok:
		status.Code = http.StatusOK
	case resourceExhausted:
		status.Code = http.StatusTooManyRequests
	default:
		status.Code = http.StatusInternalServerError
	}
}

func (e *entry) isDryRun(query string) bool {
	body := e.RequestObject.value
	return strings.Contains(query, "dryRun") || len(body.DryRun) > 0 || len(body.DeleteOptions.DryRun) > 0
}

// refusal returns the API server's answer, or nothing if it granted the request.
func (e *entry) refusal() string {
	status := e.ResponseStatus.value
	if status.Code < http.StatusMultipleChoices {
		return ""
	}
	answer := cmp.Or(status.Message, fmt.Sprint("status ", status.Code))
	if status.Message == "" && status.Code == http.StatusTooManyRequests {
		answer += ", as for a disruption budget"
	}
	for _, cause := range status.Details.Causes {
		answer += " " + cause.Message
	}
	return answer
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
	// Query tools separate the date from the time with a space, and leave out the zone if it is UTC.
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
			ObjectMeta:     metav1.ObjectMeta{Namespace: r.namespace, Name: fmt.Sprintf("audit-%09d", i)},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: r.namespace, Name: r.pod},
			Reason:         message.Audit,
			Message:        message.Audited(r.evicts, r.user, r.agent, r.answer),
			Type:           corev1.EventTypeNormal,
			LastTimestamp:  metav1.NewTime(r.at),
		}
		if !yield(e, r.origin) {
			return
		}
	}
}
