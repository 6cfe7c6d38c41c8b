package paste

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func joined(values ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(values...)), " ") }

func TestParseCommand(t *testing.T) {
	for text, want := range map[string]string{
		"$ kubectl -n shop get pods,pvc":              "get [Pod PersistentVolumeClaim] [] shop false",
		"me@host:~$ sudo k3s kubectl get po -nshop":   "get [Pod] [] shop false",
		"k --context=prod describe deploy/web":        "describe [Deployment] [web] prod false",
		"$ kubectl get pods|grep web":                 "get [Pod] [] true",
		"$ kubectl logs -f web-0 app":                 "logs [Pod] [web-0] app false",
		"$ kubectl rollout status deployment web":     "rollout [Deployment] [web] false",
		"I ran `kubectl get nodes` and it looks fine": "get [Node] [] false",
		"we never use kubectl get for that":           "",
	} {
		var got string
		if c := parseCommand(text); c != nil {
			got = joined(c.verb, c.kinds, c.names, c.namespace, c.context, c.container, c.narrowed)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestParseEvent(t *testing.T) {
	for text, want := range map[string]string{
		"Warning  BackOff  2m (x40 over 12m)  kubelet  Back-off":      "BackOff 40 kubelet | Back-off",
		"Warning  Failed  2m  kubelet, node-a  Error: ErrImagePull":   "Failed 0 kubelet node-a | Error: ErrImagePull",
		"shop  3m  Warning  FailedMount  pod/web-0  mount.nfs failed": "FailedMount 0 shop Pod web-0 | mount.nfs failed",
		"Warning Signs are everywhere":                                "",
	} {
		var got string
		if e, ok := parseEvent(text); ok {
			about := e.InvolvedObject
			got = joined(e.Reason, e.Count, e.Namespace, about.Kind, about.Name, e.Source.Component, e.Source.Host, "|", e.Message)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestParseHeadlessRow(t *testing.T) {
	for text, want := range map[string]string{
		"web-0   0/1   CrashLoopBackOff   7 (2m ago)   14m": "Pod",
		"node-a   NotReady   <none>   4d   v1.33.1":         "Node",
		"data   Bound   pv-1   1Gi   RWO   standard   4d":   "PersistentVolumeClaim",
		"web   1/3   3   1   4d":                            "Deployment",
		"web   2   N/A   0   4d":                            "PodDisruptionBudget",
		"shop   Terminating   4d":                           "",
	} {
		kind, row := parseHeadlessRow(text)
		if row == nil {
			kind = ""
		}
		if kind != want {
			t.Errorf("%s: got %q, want %q", text, kind, want)
		}
	}
}

func TestCutAtTitles(t *testing.T) {
	const header = "NAME   LAST SYNC   READY"
	for text, want := range map[string]cells{
		"web    2 min ago   True":  {"NAME": "web", "LAST SYNC": "2 min ago", "READY": "True"},
		"web                False": {"NAME": "web", "LAST SYNC": "", "READY": "False"},
		"web    2m":                {"NAME": "web", "LAST SYNC": "2m", "READY": ""},
		"a-longer-name  2m  True":  nil,
	} {
		if got := cutAtTitles(header, text); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
