package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestAFailingObjectWithoutRulesGetsNoTick(t *testing.T) {
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web", "creationTimestamp": "2026-01-01T10:00:00Z"},
		"spec": {"nodeName": "a"}, "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	condition := func(kind, status, reason string) string {
		return fmt.Sprintf(`"conditions": [{"type": %q, "status": %q, "reason": %q}]`, kind, status, reason)
	}
	for _, c := range []struct{ apiVersion, kind, created, status, sign string }{
		{"karpenter.sh/v1", "NodeClaim", "09:00", condition("Ready", "False", ""), "its condition Ready is False"},
		{"karpenter.sh/v1", "NodeClaim", "09:59", condition("Ready", "Unknown", ""), ""},
		{"karpenter.sh/v1", "NodePool", "09:00", condition("Ready", "False", ""), "its condition Ready is False"},
		{"cluster.x-k8s.io/v1beta1", "Machine", "09:00", `"phase": "Failed"`, `its status says "Failed"`},
		{"v1", "PersistentVolume", "09:00", `"phase": "Failed"`, `its status says "Failed"`},
		{"v1", "PersistentVolume", "09:00", `"phase": "Released"`, ""},
		{"storage.k8s.io/v1", "VolumeAttachment", "09:00", `"attachError": {}`, "its status reports an error"},
		{"policy/v1", "PodDisruptionBudget", "09:00", condition("DisruptionAllowed", "False", "SyncFailed"), "its controller reports SyncFailed"},
		{"policy/v1", "PodDisruptionBudget", "09:00", condition("DisruptionAllowed", "False", "InsufficientPods"), ""},
		{"example.test/v1", "Broker", "09:00", condition("ClusterAvailable", "False", ""), "its condition ClusterAvailable is False"},
		{"example.test/v1", "Broker", "09:00", condition("UpgradeAvailable", "False", ""), ""},
	} {
		object := fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": "x", "creationTimestamp": "2026-01-01T%s:00Z"}, "status": {%s}}`,
			c.apiVersion, c.kind, c.created, c.status)
		want := ""
		if c.sign != "" {
			want = fmt.Sprintf("%s x: %s, and %s", c.kind, c.sign, finding.KindNotChecked)
		}
		q := question(t, "")
		q.Now = time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
		if got := outcome(t, read(t, "["+pod+","+object+"]"), q); got != want {
			t.Errorf("%s with %s: got %q, want %q", c.kind, c.status, got, want)
		}
	}
}

func TestAPVCThatIsAskedAbout(t *testing.T) {
	const table = `$ kubectl -n shop get pods
NAME    READY   STATUS    RESTARTS   AGE
cart    1/1     Running   0          3d
$ kubectl -n shop get pvc
NAME   STATUS    VOLUME   CAPACITY   ACCESS MODES   STORAGECLASS   AGE
new    Pending                                      gp3            3h
old    Bound     pv-1     1Gi        RWO            gp3            3d
`
	for target, want := range map[string]string{
		"pvc/new": "pvc/new: it is Pending, and " + notExplained,
		"pvc/old": "",
	} {
		if got := outcome(t, read(t, table), question(t, target)); got != want {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}

// A dump with nodes is of a whole cluster, in which an object that only looks unused is no reason for doubt.
func TestWhatWithholdsTheTickFromAWholeCluster(t *testing.T) {
	const cluster = `
		{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "a"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}},
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "cart", "uid": "p", "labels": {"app": "basket"}},
			"spec": {"nodeName": "a"}, "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	object := func(apiVersion, kind, fields string) string {
		return fmt.Sprintf(`, {"apiVersion": %q, "kind": %q, "metadata": {"namespace": "shop", "name": "x", "uid": "x"}, %s}`, apiVersion, kind, fields)
	}
	service := func(app string) string {
		return object("v1", "Service", fmt.Sprintf(`"spec": {"selector": {"app": %q}}`, app))
	}
	warning := func(kind, reason, at string) string {
		return object("v1", "Event", fmt.Sprintf(`"type": "Warning", "reason": %q, "message": "it failed", "lastTimestamp": "2026-01-01T%s:00Z",
			"involvedObject": {"kind": %q, "namespace": "shop", "name": "x"}`, reason, at, kind))
	}
	ingress := object("networking.k8s.io/v1", "Ingress", `"spec": {"defaultBackend": {"service": {"name": "x"}}}`)
	scaledToZero := object("apps/v1", "Deployment", `"spec": {"replicas": 0, "template": {"metadata": {"labels": {"app": "other"}}}}`)
	broker := object("example.test/v1", "Broker", `"status": {"conditions": [{"type": "Ready", "status": "False"}]}`)
	pvc := object("v1", "PersistentVolumeClaim", `"spec": {"volumeName": "v"}, "status": {"phase": "Bound"}`)
	cronJob := object("batch/v1", "CronJob", `"spec": {"schedule": "* * * * *"}`)

	for _, c := range []struct{ name, objects, want string }{
		{"a Service with a pod", service("basket") + ingress, ""},
		{"an unused Service", service("other"), ""},
		{"a misspelt selector", service("baskte"), "Service shop/x: it selects none of the pods"},
		{"the backend of an Ingress", service("other") + ingress, "Service shop/x: it selects none of the pods"},
		{"a backend that is scaled to zero", service("other") + ingress + scaledToZero, ""},
		{"a warning beside a failing status", broker + warning("Broker", "SyncFailed", "09:59"), "Ready is False"},
		{"a PVC that cannot grow", pvc + warning("PersistentVolumeClaim", "VolumeResizeFailed", "09:59"), "the warning VolumeResizeFailed"},
		{"an old warning", pvc + warning("PersistentVolumeClaim", "VolumeResizeFailed", "09:00"), ""},
		{"a warning before the PVC was bound", pvc + warning("PersistentVolumeClaim", "ProvisioningFailed", "09:59"), ""},
		{"a CronJob that cannot start", cronJob + warning("CronJob", "FailedNeedsStart", "09:59"), "the warning FailedNeedsStart"},
	} {
		q := question(t, "")
		q.Now = time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
		got := outcome(t, read(t, `{"apiVersion": "v1", "kind": "List", "items": [`+cluster+c.objects+"]}"), q)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
