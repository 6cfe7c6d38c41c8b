package properties

import (
	"fmt"
	"slices"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// Each form shows a ready pod, and another pod's event of 20 minutes ago.
var oldEventForms = map[string][]file{
	"dumps": {{"pod.yaml", `apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: db, uid: "1", creationTimestamp: "2026-03-10T08:00:00Z"}
spec: {nodeName: node-a, containers: [{name: db, image: db}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
`}, {"event.yaml", `apiVersion: v1
kind: Event
metadata: {namespace: shop, name: web.1, uid: "2"}
involvedObject: {kind: Pod, namespace: shop, name: web}
type: Warning
reason: FailedScheduling
message: "0/3 nodes are available: 3 Insufficient cpu."
lastTimestamp: "2026-03-10T08:40:00Z"
`}},
	"tables": {{"input.txt", `$ kubectl -n shop get pod db
NAME   READY   STATUS    RESTARTS   AGE
db     1/1     Running   0          60m
$ kubectl -n shop get events
LAST SEEN   TYPE      REASON             OBJECT    MESSAGE
20m         Warning   FailedScheduling   pod/web   0/3 nodes are available: 3 Insufficient cpu.
`}},
}

func TestTheEventWindowActsAlikeOnEverySource(t *testing.T) {
	for form, files := range oldEventForms {
		for window, want := range map[string][]string{"10m": nil, "30m": {"InsufficientResources Pod shop/web"}} {
			c := testCase{Args: []string{"--now", "2026-03-10T09:00:00Z", "--event-window", window}}
			if got := causesOf(c.findings(t, files)); !slices.Equal(got, want) {
				t.Errorf("%s with a window of %s: got %q, want %q", form, window, got, want)
			}
		}
	}
}

func TestAnInferredStateIsConfirmedOnlyByACurrentMessage(t *testing.T) {
	const events = `LAST SEEN   TYPE      REASON   OBJECT    MESSAGE
20m         Warning   Failed   pod/web   Error: secret "db" not found
`
	for window, want := range map[string]finding.Confidence{"10m": finding.Likely, "30m": finding.Confirmed} {
		c := testCase{Args: []string{"--event-window", window}}
		if got := c.findings(t, []file{{"input", events}}); len(got) != 1 || got[0].Confidence != want {
			t.Errorf("with a window of %s: got %q, want one finding that is %s", window, summarize(got), want)
		}
	}
}

func causesOf(findings []finding.Finding) (causes []string) {
	for _, f := range findings {
		causes = append(causes, fmt.Sprint(f.Cause, " ", f.Subject))
	}
	return causes
}
