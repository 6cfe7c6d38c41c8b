package text

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// reading is a text and what must be made of it.
type reading struct {
	name, text string
	// causes are those of all findings, in alphabetical order.
	causes []string
	// says must be somewhere in the report, and omits nowhere.
	says, omits []string
	// inconclusive is true if a part of the text must be listed as unread.
	inconclusive bool
}

func (r reading) check(t *testing.T) *finding.Report {
	t.Helper()
	report, err := diagnoseText(t, r.text)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, r.text)
	}
	var causes []string
	for _, f := range report.Findings {
		causes = append(causes, string(f.Cause))
	}
	if slices.Sort(causes); !slices.Equal(causes, r.causes) || report.Inconclusive != r.inconclusive {
		t.Errorf("found %v, inconclusive %v; want %v, %v in:\n%s", causes, report.Inconclusive, r.causes, r.inconclusive, r.text)
	}
	told := fmt.Sprintf("%+v", *report)
	for _, text := range r.says {
		if !strings.Contains(told, text) {
			t.Errorf("it does not say %q: %s", text, told)
		}
	}
	for _, text := range r.omits {
		if strings.Contains(told, text) {
			t.Errorf("it says %q: %s", text, told)
		}
	}
	return report
}

func checkAll(t *testing.T, readings []reading) {
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) { r.check(t) })
	}
}

const (
	podHeader  = "NAME   READY   STATUS   RESTARTS   AGE\n"
	healthyRow = "web-7d9c6b5f48-k2x7q   1/1   Running   0   3d\n"
	// crashing and running follow a pod's name.
	crashing = "   0/1   CrashLoopBackOff   9 (2m ago)   31m"
	running  = "   1/1   Running   0   31m"
)

var placeholders = []string{
	"<redacted>", "<pod name>", "[REDACTED]", "[my app]", "***", "####", "xxx", "XXXXX", "REDACTED", "my-app-…", "my-app-...", "my-app-xxxxx", "my-app-*****", "my-app-<hash>",
	"${POD}", "$POD", "{{ pod }}", "{name}", "(hidden)", "████████", "cart-▓▓▓▓", "━━━━━━", "••••", "______", "-----", "???",
}

func describedPod(name, state string) string {
	return "Name:   " + name + "\nNamespace:   @\nNode:   @/@\nStatus:   Running\nContainers:\n  app:\n    Image:   app:1\n" + state
}

const (
	killedState  = "    State:   Waiting\n      Reason:   CrashLoopBackOff\n    Last State:   Terminated\n      Reason:   OOMKilled\n      Exit Code:   137\n    Ready:   False\n    Restart Count:   9\n"
	runningState = "    State:   Running\n    Ready:   True\n    Restart Count:   0\n"
)

// In each text, @ stands for a placeholder.
func TestRedactedNames(t *testing.T) {
	crashLoop := []string{"CrashLoop"}
	for _, r := range []reading{
		{name: "a row", text: podHeader + healthyRow + "@" + crashing, causes: crashLoop},
		{name: "collapsed spaces", text: podHeader + healthyRow + "@ 0/1 CrashLoopBackOff 9 31m", causes: crashLoop},
		{name: "no header", text: healthyRow + "@" + crashing, causes: crashLoop},
		{name: "healthy rows", text: podHeader + "@" + running + "\n@" + running},
		{name: "a healthy namesake below", text: podHeader + "@" + crashing + "\n@" + running, causes: crashLoop},
		{name: "two failing rows", text: podHeader + "@" + crashing + "\n@   0/1   ImagePullBackOff   0   31m", causes: []string{"CrashLoop", "ImagePullFailed"}},
		{name: "a namespace", text: "NAMESPACE   " + podHeader + "@   db-0" + crashing + "\n@   db-0" + running, causes: crashLoop},
		{name: "a node and an address", causes: crashLoop, text: "NAME   READY   STATUS   RESTARTS   AGE   IP   NODE   NOMINATED NODE   READINESS GATES\n" +
			"web" + running + "   10.x.x.x   @   <none>   <none>\ndb" + crashing + "   @   @   <none>   <none>"},
		{name: "nodes", text: "NAME   STATUS   ROLES   AGE   VERSION\n@   NotReady   <none>   9d   v1.33.1\n@   Ready   <none>   9d   v1.33.1", causes: []string{"NodeLost"}},
		{name: "descriptions", text: describedPod("web", runningState) + "\n" + describedPod("@", killedState) + "\n" + describedPod("@", runningState), causes: []string{"OOMKilled"}},
		{name: "a row and its description", text: "NAMESPACE   " + podHeader + "@   @" + running + "\n@   @" + crashing + "\n\n" + describedPod("@", killedState), causes: []string{"OOMKilled"}},
		{name: "containers", text: "Name:   web\nStatus:   Running\nContainers:\n  @:\n    Image:   a:1\n" + killedState + "  @:\n    Image:   b:1\n" + runningState, causes: []string{"OOMKilled"}},
		{name: "events", causes: []string{"InsufficientResources"}, text: "NAMESPACE   LAST SEEN   TYPE   REASON   OBJECT   MESSAGE\n" +
			"@   20s   Warning   FailedScheduling   pod/@   0/3 nodes are available: 3 Insufficient cpu.\n\n" + podHeader + healthyRow},
		{name: "an event's whole object", causes: []string{"InsufficientResources"}, text: podHeader + healthyRow + "\nLAST SEEN   TYPE   REASON   OBJECT   MESSAGE\n" +
			"20s   Warning   FailedScheduling   @   0/3 nodes are available: 3 Insufficient cpu."},
		{name: "a log", text: podHeader + healthyRow + "@" + crashing + "\n$ kubectl logs <pod name>\nfatal: SMTP_HOST is not set", causes: crashLoop, says: []string{"SMTP_HOST"}},
		{name: "a list of Secrets proves none absent", causes: []string{"PostBindStartupStall"}, text: "$ kubectl -n shop get secrets\nNAME   TYPE   DATA   AGE\n@   Opaque   1   3d\n" +
			"$ kubectl -n shop describe pod web\nName:   web\nNode:   a/10.0.0.1\nStatus:   Pending\nContainers:\n  app:\n    Image:   app:1\n    State:   Waiting\n      Reason:   ContainerCreating\n" +
			"Volumes:\n  tls:\n    Type:   Secret (a volume populated by a Secret)\n    SecretName:   web-tls\n    Optional:   false\n"},
	} {
		t.Run(r.name, func(t *testing.T) {
			for _, placeholder := range placeholders {
				filled := r
				filled.text = strings.ReplaceAll(r.text, "@", placeholder) + "\n"
				filled.check(t)
			}
		})
	}
}

func TestEditedRows(t *testing.T) {
	const healthy = "$ kubectl get pods\n" + podHeader + healthyRow
	crashLoop := []string{"CrashLoop"}
	checkAll(t, []reading{
		{name: "the name was deleted", text: healthy + crashing, causes: crashLoop},
		{name: "the name is several words", text: healthy + "payment service pod" + crashing, causes: crashLoop},
		{name: "a note follows", text: healthy + "db-0" + crashing + "   (this one)", causes: crashLoop},
		{name: "all rows were given one name", text: "$ kubectl get pods\n" + podHeader + "app" + crashing + "\napp" + running, causes: crashLoop},
		{name: "a watch repeats a name", text: "$ kubectl get pods -w\n" + podHeader + "app   0/1   Pending   0   31m\napp" + running},
		{name: "the status was cut off", text: healthy + "db-0   0/1", inconclusive: true, says: []string{"stdin:4"}},
		{name: "the status was blanked out", text: healthy + "db-0   0/1   <redacted>   9   31m", inconclusive: true},
		{name: "rows below an unread one count", text: healthy + "db-0   0/1\napi" + crashing, causes: crashLoop, inconclusive: true},
		{name: "two rows ran together", text: healthy + "api" + running + " db-0" + crashing, inconclusive: true},
		{name: "a row from a spreadsheet", text: healthy + "\ndb-0,0/1,CrashLoopBackOff,9,31m", inconclusive: true},
		{name: "an event in unknown columns", text: healthy + "\nMon 10:02 | Warning | FailedMount | db-0 | see the portal", inconclusive: true},
		{name: "a description breaks off", text: healthy + "$ kubectl describe pod db-0\nName:   db-0\nNamespace:   shop\nPriority:   0\n", inconclusive: true},
		{name: "prose is no row", text: healthy + "It was 0/1 CrashLoopBackOff yesterday, but we fixed that.\nSubject: CrashLoopBackOff after the upgrade"},
	})
}
