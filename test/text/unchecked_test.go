package text

import (
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/source/paste"
)

func TestTroubleBesideAHealthyPodIsNoAllClear(t *testing.T) {
	const scaledObjects = "get scaledobject\nNAME   TRIGGERS   AUTHENTICATION   READY   ACTIVE   AGE\n"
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
