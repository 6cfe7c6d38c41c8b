package text

import (
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/source/paste"
)

func TestTroubleBesideAHealthyPodIsNoAllClear(t *testing.T) {
	const (
		scaledObjects      = "get scaledobject\nNAME   TRIGGERS   AUTHENTICATION   READY   ACTIVE   AGE\n"
		releases           = "$ helm list\nNAME   NAMESPACE   REVISION   STATUS     CHART       APP VERSION\n"
		readyOfCertificate = `get certificate a -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'` + "\n"
		loggedOut          = "error: You must be logged in to the server (Unauthorized)\n"
		rollingOut         = "rollout status deploy/api\n" + `Waiting for deployment "api" rollout to finish: 1 of 3 updated replicas are available...` + "\n"
		failedUpgrade      = "version\n$ helm upgrade api ./chart\nError: UPGRADE FAILED: context deadline exceeded\n"
	)
	for _, c := range []struct {
		name, text string
		clear      bool
	}{
		{"an empty cell", "get gateway\nNAME   CLASS   ADDRESS   PROGRAMMED   AGE\nweb    istio             False        3h", false},
		{"an empty cell, collapsed", "get gateway\nNAME CLASS ADDRESS PROGRAMMED AGE\nweb istio False 3h", false},
		{"a title with spaces", "get kafka\nNAME   DESIRED KAFKA REPLICAS   READY\nmain   3                        False", false},
		{"ready and idle", scaledObjects + "web    kafka                       True    False    3h", true},
		{"active and not ready", scaledObjects + "web    kafka                       False   True     3h", false},
		{"a status with its reason", "get apiservices\nNAME   AVAILABLE                  AGE\nv1.a   False (MissingEndpoints)   4d", false},
		{"a snapshot", "get volumesnapshot\nNAME   READYTOUSE   AGE\ndb     false        3h", false},
		{"a request", "get csr\nNAME    AGE   CONDITION\ncsr-a   3h    Pending", false},
		{"a color", "get elasticsearch\nNAME   HEALTH   AGE\nlogs   red      3d", false},
		{"no header", "get certificate -A | grep shop\nshop   cart-tls   False   cart-tls   3h", false},
		{"no header, and ready", "get certificate -A | grep shop\nshop   error-page   True   error-page   3h", true},
		{"a status alone", "get certificate a -o yaml | tail\nstatus:\n  conditions:\n  - status: \"False\"\n    type: Ready", false},
		{"no endpoints", "describe endpoints cart\nName:   cart\nNamespace:   shop\nSubsets:\nEvents:  <none>", false},
		{"an old NodeClaim", "get nodeclaims\nNAME   TYPE   NODE   READY     AGE\na      m5            Unknown   3h", false},
		{"a new NodeClaim", "get nodeclaims\nNAME   TYPE   NODE   READY     AGE\na      m5            Unknown   40s", true},
		{"a refused list", `-n pay get pods` + "\n" +
			`Error from server (Forbidden): pods is forbidden: User "bob" cannot list resource "pods" in API group ""`, false},
		{"a deadline in another tool's error", "version\n" + `Error: UPGRADE FAILED: deployment "api" exceeded its progress deadline`, false},

		{"a row below a blank line", "get certificate | grep shop\n\nshop-tls   False   shop-tls   3h", false},
		{"collapsed and double-spaced", "get certificate\n\nNAME READY SECRET AGE\n\nshop-tls False shop-tls 3h", false},
		{"a row by itself", "version\n\nshop   redis   3h   False   install retries exhausted", false},
		{"a CronJob's row by itself", "version\n\nreport   0 2 * * *   <none>   False   0   3h   30d", true},
		{"a LoadBalancer with no header", "get svc | grep web\nweb   LoadBalancer   10.96.0.12   <pending>   80:31234/TCP   3h", false},
		{"a Service with no header", "get svc | grep web\nweb   ClusterIP   10.96.0.12   <none>   80/TCP   3h", true},
		{"Endpoints with no header", "get ep | grep api\napi   <none>   3h", false},
		{"ready Endpoints with no header", "get ep | grep api\napi   10.0.0.4:80   3h", true},
		{"a StatefulSet with no header", "get sts | grep db\ndb   0/3   3h", false},
		{"a ready StatefulSet with no header", "get sts | grep db\ndb   3/3   3h", true},
		{"a prefix gives the kind", "get all --no-headers\nstatefulset.apps/db   0/3   3h", false},
		{"a Job with no header", "get jobs | grep mig\nmigrate   Failed   0/1   3h   3h", false},
		{"a namespace with no header", "get ns | grep old\nold   Terminating   30d", false},
		{"collapsed metrics", "get hpa\nNAME REFERENCE TARGETS MINPODS MAXPODS REPLICAS AGE\nweb Deployment/web cpu: <unknown>/80% 2 10 2 3h", false},
		{"too few replicas", "get rollouts\nNAME   DESIRED   AVAILABLE   AGE\napi    3                     3h", false},
		{"all replicas", "get rollouts\nNAME   DESIRED   AVAILABLE   AGE\napi    3         3           3h", true},
		{"a fraction", "get redis\nNAME    READY   AGE\ncache   0/3     3h", false},
		{"a failed Helm release", "version\n" + releases + "api    shop        7          failed     api-1.2.0   1.2.0", false},
		{"a deployed Helm release", "version\n" + releases + "api    shop        7          deployed   api-1.2.0   1.2.0", true},

		{"a condition by itself", "version\n- type: Synced\n  status: \"False\"", false},
		{"conditions on one line", "get kafka a -o jsonpath='{.status.conditions}'\n" + `[{"status":"True","type":"NotReady"}]`, false},
		{"a condition's status", readyOfCertificate + "False", false},
		{"a good condition's status", readyOfCertificate + "True", true},
		{"a phase", "get backup a -o yaml | tail -2\nstatus:\n  phase: Failed", false},
		{"a health", "version\nstatus:\n  health:\n    status: Degraded", false},
		{"a good status", "version\nstatus:\n  conditions:\n  - type: Degraded\n    status: \"False\"\n  phase: Running", true},
		{"a piece of a description", "version\nStatus:\n  Conditions:\n    Status:  False\n    Type:    Ready", false},
		{"a table of conditions", "version\nConditions:\n  Type   Status  Reason\n  ScalingActive  False   FailedGetResourceMetric", false},
		{"a ticket's status", "version\n\nPriority: High\nStatus: Pending", true},

		{"no login", "-n pay get pods\n" + loggedOut, false},
		{"no login, and a second try", "-n pay get pods\n" + loggedOut + "$ kubectl -n pay get pods\nNo resources found in pay namespace.", true},
		{"no answer", "-n pay get pods\nUnable to connect to the server: dial tcp 10.0.0.1:443: i/o timeout", false},
		{"a refused list of nodes", "get nodes\n" +
			`Error from server (Forbidden): nodes is forbidden: User "bob" cannot list resource "nodes" in API group ""`, true},
		{"a rollout that timed out", rollingOut + "error: timed out waiting for the condition", false},
		{"a rollout that finished", rollingOut + `deployment "api" successfully rolled out`, true},
		{"a rollout and a later row", rollingOut + "^C\n$ kubectl get deploy\nNAME   READY   UP-TO-DATE   AVAILABLE   AGE\napi   3/3   3   3   4d", true},
		{"a StatefulSet's rollout", "rollout status sts/db\nWaiting for 2 pods to be ready...", false},
		{"a StatefulSet's finished rollout", "rollout status sts/db\nWaiting for 2 pods to be ready...\npartitioned roll out complete: 3 new pods have been updated...", true},
		{"another rollout finished", rollingOut + "error: timed out waiting for the condition\n" + `deployment "web" successfully rolled out`, false},
		{"a row before the rollout", "get deploy\nNAME   READY   UP-TO-DATE   AVAILABLE   AGE\napi   3/3   3   3   4d\n$ kubectl -n shop " + rollingOut, false},
		{"a wait", "wait --for=condition=Ready pod/api-0\nerror: timed out waiting for the condition on pods/api-0", false},
		{"a drain", "drain a\n" + `error: unable to drain node "a" due to error: cannot delete Pods with local storage`, false},
		{"a deadline in a pipeline's log", "version\n" + `2026-03-01 10:00:00 ERROR deployment "api" exceeded its progress deadline`, false},
		{"a failed upgrade", failedUpgrade, false},
		{"a failed upgrade and a second try", failedUpgrade + "$ helm upgrade api ./chart\nSTATUS: deployed", true},

		{"a node that may hold the pod", "get nodes\nNAME   STATUS     ROLES    AGE   VERSION\na      NotReady   <none>   30d   v1.31.2", false},
		{"a node that is joining", "get nodes\nNAME   STATUS     ROLES    AGE   VERSION\na      NotReady   <none>   9s   v1.31.2", true},
		{"an old Pending PVC", "get pvc\nNAME   STATUS    VOLUME   STORAGECLASS   AGE\ndata   Pending            fast           3h", false},
		{"a new Pending PVC", "get pvc\nNAME   STATUS    VOLUME   STORAGECLASS   AGE\ndata   Pending            fast           4s", true},
		{"pods that are not shown", "-n pay get sts\nNAME   READY   AGE\ndb     1/3     30d", false},
		{"a new workload's pods", "-n pay get sts\nNAME   READY   AGE\ndb     1/3     20s", true},
	} {
		report, err := diagnoseText(t, "$ kubectl -n shop get pods\n"+podHeader+healthyRow+"$ kubectl "+c.text+"\n")
		if err != nil {
			t.Fatal(c.name, err)
		}
		if got := len(report.Findings) == 0 && !report.Inconclusive; got != c.clear {
			t.Errorf("%s: all clear is %v in:\n%s", c.name, got, c.text)
		}
	}
}

func TestADumpWithinTextIsReadAsADump(t *testing.T) {
	const (
		node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`
		pod  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}}`
		list = `{"apiVersion": "v1", "items": [` + node + `, ` + pod + `], "kind": "List"}`
	)
	for name, text := range map[string]string{
		"a stream":      "From jq:\n" + node + "\n" + pod + "\n",
		"in a sentence": "Here is the dump: " + list + " Any ideas?\n",
		"in a ticket":   "See {code}" + list + "{code}\n",
	} {
		var got string
		reader := paste.Reader{Dump: func(_ string, _ int, block []byte) bool {
			got = string(block)
			return true
		}}
		reader.Read(t.Context(), "ticket", text)
		if !strings.Contains(got, node) || !strings.Contains(got, pod) || !strings.HasSuffix(got, "}\n") {
			t.Errorf("%s: the dump is %q", name, got)
		}
	}
}
