package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/test/controlplane"
)

// deployment has its selector filled in, and more fields of the pod's spec.
func deployment(name string, replicas int, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, `+
		`template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}}`, name, replicas, spec)
}

// cluster is a real control plane, on which the namespace shop has one healthy workload.
type cluster struct {
	*tab
	*controlplane.Plane
}

func newCluster(b *tab) cluster {
	b.Helper()
	controlplane.Require(b.T)
	plane, err := controlplane.Start()
	b.must(err)
	b.Cleanup(plane.Stop)
	b.must(plane.ReportPods(b.Context()))
	for name, changes := range map[string]string{
		"web-a":   "metadata: {labels: {pool: web}}",
		"web-b":   "metadata: {labels: {pool: web}}",
		"batch-a": "metadata: {labels: {pool: batch}}",
		"gpu-a":   "spec: {taints: [{key: gpu, effect: NoSchedule}]}\nstatus: {allocatable: {cpu: 1}}",
	} {
		_, err := plane.Client.CoreV1().Nodes().Create(b.Context(), controlplane.Node(b.T, name, changes), metav1.CreateOptions{})
		b.must(err)
	}
	c := cluster{b, plane}
	c.sh("kubectl create namespace shop; kubectl -n shop wait --for=create serviceaccount/default --timeout=90s", "")
	c.apply(deployment("cart", 2, "nodeSelector: {pool: web}, "+requesting("1100m")))
	c.sh("kubectl -n shop rollout status deployment/cart --timeout=90s", "")
	return c
}

func (c cluster) sh(script, stdin string) {
	c.Helper()
	_, err := c.Shell(script, stdin)
	c.must(err)
}

func (c cluster) apply(objects ...string) {
	c.Helper()
	c.sh("kubectl -n shop apply -f -", dump(objects...))
}

// The steps share one control plane and one load of the page, and each begins where the last has ended.
func TestThePageFollowsACluster(t *testing.T) {
	b := newTab(t)
	c := newCluster(b)
	args := []string{"--kubeconfig", c.Kubeconfig, "-n", "shop", "--data", t.TempDir()}
	server := b.serve(args...)
	b.open(server.url)
	b.sees(".notice.good", "Nothing is stuck among 2 pods")
	b.sees(".pulse", "Live")
	b.picture("live-well")

	t.Log("a tab that wakes after an hour does not trust what it shows")
	b.holds(`(() => {
		const now = Date.now;
		Date.now = () => now() + 3600e3;
		document.dispatchEvent(new Event('visibilitychange'));
		Date.now = now;
		return document.querySelector('.banner') && !document.querySelector('.good');
	})()`)
	b.sees(".notice.good")

	t.Log("a finding opens")
	c.apply(deployment("checkout", 1, "nodeSelector: {pool: web}, "+requesting("1200m")))
	b.sees(".finding", "shop/checkout", "InsufficientResources", "300m short")
	b.sees(".history", "opened")
	b.holds("document.title.startsWith('1 finding')")

	t.Log("others open, and leave the reader's place alone")
	b.click(".fix:first-child summary", "YAML")
	c.apply(deployment("search", 2, "nodeSelector: {pool: wbe}, "+requesting("100m")), deployment("mailer", 1, "serviceAccountName: mailer, "+requesting("100m")))
	b.lists(".row", "", "", "")
	b.sees(".finding h2", "shop/checkout")
	b.sees("details[open] > summary:focus", "YAML")
	link := run(b, chromedp.Location())
	b.picture("live")
	b.resize(375, 800)
	b.holds(fitsTheScreen)
	b.picture("live-narrow")
	b.resize(1440, 960)

	t.Log("markup in an event stays text in the history")
	pods, err := c.Client.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{LabelSelector: "app=checkout"})
	b.must(err)
	c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: marked}, type: Warning, reason: Marked, message: %q, lastTimestamp: %q, `+
		`involvedObject: {apiVersion: v1, kind: Pod, namespace: shop, name: %s, uid: %s}}`, markup, time.Now().UTC().Format(time.RFC3339), pods.Items[0].Name, pods.Items[0].UID))
	b.sees(".history", markup)
	b.holds(markupIsInert)

	t.Log("the copied fix closes it")
	b.click(".fix:first-child > .code .copy", "Copy")
	b.sees(".copy", "Copied")
	c.sh(eval[string](b, "navigator.clipboard.readText()"), "")
	b.sees(".cleared", "Closed")
	b.lists(".row", "", "")
	b.picture("just-closed")
	b.click(".tabs a", "Closed")
	b.lists(".row", "checkout")
	b.sees(".history", "closed", "opened")
	b.click(".history h3", "History")
	b.picture("closed")
	c.sh("kubectl -n shop delete deployment search mailer", "")
	b.lists(".row", "", "", "")
	b.click(".tabs a", "Findings")
	b.sees(".notice.good", "Nothing is stuck")

	t.Log("the server goes, and comes back with its history")
	server.stop()
	b.sees(".banner", "DISCONNECTED")
	b.sees(".notice", "Cannot tell")
	b.lacks(".good, .pulse.on")
	b.picture("disconnected")
	b.serve(append(args, "--listen", strings.Trim(strings.TrimPrefix(server.url, "http:"), "/"))...)
	b.sees(".notice.good", "Nothing is stuck")
	b.lacks(".banner")
	b.open(link)
	b.sees(".finding", "Closed", "shop/checkout")
	b.open(server.url + "#/findings/0123456789ab")
	b.sees(".notice", "no such finding")

	t.Log("something waits")
	b.click(".tabs a", "Findings")
	c.apply(deployment("gated", 1, "schedulingGates: [{name: example.test/hold}], "+requesting("100m")))
	b.sees(".waiting", "shop/gated", "will count as stuck in")
	c.sh("kubectl -n shop delete deployment gated", "")
	b.sees(".notice.good", "Nothing is stuck")

	t.Log("the API server goes")
	c.APIServer.Stop()
	b.sees(".banner", "STALE")
	b.sees(".notice", "Cannot tell")
	b.lacks(".good, .pulse.on")
	b.holds("document.title.startsWith('Stale')")
	b.picture("stale")
}
