package browser

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/emulation"

	"github.com/whystuck/whystuck"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestAPendingPodShowsItsStageItsBarsAndItsNodes(t *testing.T) {
	b := newTab(t)
	b.openSaved("-f", shop)
	b.sees(".headline", "3 findings among 8 pods and 4 workloads.")
	b.lists(".row", "critical search", "critical thumbnails", "high web")
	b.click(".row", "InsufficientResources")
	b.sees(".facts", "high", "confirmed", "stuck 38s")
	b.lists(".stage.passed", "Admission")
	b.lists(".stage.stopped", "Scheduling stopped here")
	b.lists(".measure-short", "short by 400m", "short by 400m", "short by 400m")
	b.lists(".grid tbody tr", "3 nodes node1 node2 node3 cpu: 400m short")
	b.sees(".fix", "maxUnavailable: 1", "✓ verified", "restarts pods")
	b.sees(".evidence", "3 Insufficient cpu")
	// Of 2 CPUs, 1200m are taken and 1200m requested.
	for part, want := range map[string]float64{".bar-used": 1200, ".bar-fits": 800, ".bar-short": 400} {
		if got := 2400 * eval[float64](b, `document.querySelector('.bar ' + %s).offsetWidth / document.querySelector('.bar').offsetWidth`, part); math.Abs(got-want) > 10 {
			t.Errorf("%s is drawn as %.0fm, want %.0fm", part, got, want)
		}
	}
	b.picture("pending")

	b.click(".row", "NodeSelectorMismatch")
	b.sees(".fix", "Change disktype=nvme-fats", "✓ verified", "The rollout finishes")
	b.click(".row", "OOMKilled")
	b.sees(".fix", "Raise the memory limit", "not verified")
	b.lists(".stage.passed", "Admission", "Scheduling", "Startup")
	b.lacks(".grid, .bar")
}

func TestAQuotaHasABar(t *testing.T) {
	b := newTab(t)
	b.openSaved("-f", b.file("events.txt", `LAST SEEN   TYPE      REASON         OBJECT                     MESSAGE
2m          Warning   FailedCreate   replicaset/web-5d9c7b6f4   Error creating: pods "web-5d9c7b6f4-x2x7q" is forbidden: exceeded quota: budget, requested: limits.memory=1Gi, used: limits.memory=3584Mi, limited: limits.memory=4Gi
`))
	b.lists(".stage.stopped", "Admission")
	b.sees(".capacity", "limits.memory: it requests 1Gi", "quota budget", "512Mi free of 4Gi", "short by 512Mi")
	b.picture("quota")
}

func TestALoopShowsItsCycleAndTimeline(t *testing.T) {
	b := newTab(t)
	path := textCase("descheduler-evicts-back-to-same-node")
	loop := b.report("-f", path).Findings[0].Loop
	b.openSaved("-f", path)
	var steps []string
	for _, step := range loop.Steps {
		if steps = append(steps, step.Does); step.Break {
			b.sees(".cycle .breaks", step.Does, "break it here")
		}
	}
	b.lists(".cycle li", steps...)
	b.lists(".axis i", make([]string, len(loop.Timeline))...)
	b.sees(".timeline li:first-child .timeline-text", loop.Timeline[len(loop.Timeline)-1].Text[1:])
	b.lacks(".stage.passed")
	b.picture("loop")
}

func TestTheGridStaysSmallAtFiveThousandNodes(t *testing.T) {
	b := newTab(t)
	b.openSaved("-f", b.file("large.yaml", largeCluster()), dumped)
	b.sees(".nodes .section-head", "5,000 in 1,004 groups")
	b.lists(".grid thead th[title]", "Resources blocks 3,620", "Cordon blocks 40", "Selector blocks 3,760", "Taints blocks 1,000")
	b.sees(".grid tbody tr:first-child", "1,200 nodes", "web-0000", "cpu: 400m to 2400m short")
	b.holds("document.querySelectorAll('.nodes *').length < 300 && document.querySelector('.grid').offsetHeight < innerHeight")
	b.picture("large")
	b.click(".grid-rest .more", "998 more")
	b.lists(".grid tbody tr", make([]string, 56)...)
	b.fill(".grid input", "tenant-4987")
	b.lists(".grid tbody tr", "tenant=t4987")
	b.fill(".grid input", "web-1199")
	b.lists(".grid tbody th", "1 of 1,200 nodes web-1199")
	b.click(".best-fix", "Fix")
	b.sees(".fixes:focus")
}

func TestOnlyASoundReportSaysThatAllIsWell(t *testing.T) {
	b := newTab(t)
	healthy := dump(node("a", "", "", "2"), pod("shop", "web", "nodeName: a, "+requesting("1"), running))
	b.openSaved("-f", b.file("healthy.yaml", healthy))
	b.sees(".notice.good", "Nothing is stuck among 1 pod")
	b.picture("well")

	b.openSaved("-f", b.file("healthy.yaml", healthy), "-f", b.file("cut.json", `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"na`))
	b.sees(".notice.unsure", "Cannot tell")
	b.sees(".unchecked", "cut.json")
	b.lacks(".good")
	b.picture("inconclusive")

	b.openSaved("-f", b.file("young.yaml", dump(pod("shop", "web", requesting("1"), "phase: Pending"))), "--now=2026-01-01T10:00:10Z")
	b.sees(".notice", "Nothing is stuck yet")
	b.sees(".waiting", "Pod shop/web", "will count as stuck in 50s")
	b.lacks(".good")
	b.picture("waiting")
}

func TestDoubtsAreShownWithWhatWouldSettleThem(t *testing.T) {
	b := newTab(t)
	path := b.file("pod.yaml", dump(pod("shop", "web", requesting("1"), refused("0/3 nodes are available: 3 Insufficient cpu."))))
	b.openSaved("-f", path, dumped)
	b.sees(".facts .doubt", "likely")
	b.sees(".next", "kubectl describe nodes")
	b.sees(".unchecked", "nodes", "not in the input")
	b.picture("doubt")
}

func TestAFixSaysWhyItIsNotVerified(t *testing.T) {
	b := newTab(t)
	waiting := pod("shop", "web", requesting("3"), refused("0/1 nodes are available: 1 Insufficient cpu."))
	b.openSaved("-f", b.file("few-kinds.yaml", dump(node("a", "", "", "2"), pod("shop", "db", "nodeName: a, "+requesting("1"), running), waiting)), dumped)
	b.sees(".fix", "not verified", "The input lacks")
}

func TestAPredictionSaysWhereItIsWritten(t *testing.T) {
	b := newTab(t)
	b.openSaved("check", "--offline", "-f", b.file("web.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  nodeSelectr: {}\n  containers: [{name: app, image: app}]\n"))
	b.sees(".headline", "if applied")
	b.sees(".facts", "InvalidManifest", "web.yaml:5")
	b.lists(".stage.stopped", "would stop here")
}

func TestADrainSaysWhereThePodsWouldGo(t *testing.T) {
	b := newTab(t)
	args := []string{"check", "--cluster", shop, "--drain", "node1"}
	var pods []string
	for _, move := range b.report(args...).Drain.Pods {
		pods = append(pods, move.Pod)
	}
	b.openSaved(args...)
	b.sees("h2", "The drain of node1")
	b.lists(".drain dt", pods...)
	b.picture("drain")
}

func TestTheSameFindingInTwoClustersIsTwo(t *testing.T) {
	b := newTab(t)
	r := b.report("-f", shop)
	eu, us := r.Findings[0], r.Findings[0]
	eu.Context, us.Context = "eu", "cluster/us:1"
	r.Findings, r.Unchecked = []finding.Finding{eu, us}, []finding.Unchecked{{Context: "eu", What: "nodes", Why: "forbidden"}}
	address := b.openReport(&r)
	b.sees(".unchecked", "[eu] nodes")
	b.click(".row", us.Context)
	b.sees(".facts", "context "+us.Context)
	b.lists(".row[aria-current]", us.Context)
	b.picture("contexts")
	b.open(address + "#/findings?context=eu")
	b.lists(".row-context", "eu")
}

func TestWithoutScriptsASavedPageIsPlainText(t *testing.T) {
	b := newTab(t)
	call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.openSaved("-f", shop)
	b.sees("pre", "Deployment shop/web", "400m short", "kubectl -n shop patch")
	b.lacks(".row")
}

func TestASavedPageFetchesNothing(t *testing.T) {
	b := newTab(t)
	b.openSaved("-f", shop)
	b.sees(".finding")
	b.holds("performance.getEntriesByType('resource').length === 0")
}

func TestEveryPastedCaseIsDrawnWhole(t *testing.T) {
	b := newTab(t)
	paths, err := filepath.Glob(textCase("*"))
	b.must(err)
	all := finding.Report{Unchecked: []finding.Unchecked{}}
	for _, path := range paths {
		inputs, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
		b.must(err)
		inputs = slices.DeleteFunc(inputs, func(input string) bool { return filepath.Base(input) == "expect.json" })
		evidence, err := whystuck.Load(t.Context(), inputs...)
		b.must(err)
		r, err := whystuck.Diagnose(t.Context(), evidence, whystuck.Options{})
		b.must(err)
		for _, f := range r.Findings {
			f.ID = fmt.Sprint(len(all.Findings))
			all.Findings = append(all.Findings, f)
		}
	}
	b.resize(375, 800)
	b.openReport(&all)
	b.sees(".row")
	t.Logf("%d findings", len(all.Findings))
	flaws := eval[[]string](b, `JSON.parse(document.getElementById('saved').text).report.findings.flatMap((f) => {
		history.replaceState(null, '', '#/findings/' + f.id + '?stage=none');
		dispatchEvent(new Event('hashchange'));
		const text = document.querySelector('.finding').textContent;
		const stray = ['undefined', 'NaN', '[object', 'null', 'false'].filter((word) => text.includes(word) && !JSON.stringify(f, (_, v) => v || undefined).includes(word));
		const missing = [f.summary, ...f.evidence.map((e) => e.text), ...f.fixes.flatMap((fix) => fix.commands ?? []), ...f.next].filter((part) => !text.includes(part));
		return [...stray, ...missing, ...(`+fitsTheScreen+` ? [] : ['too wide'])].map((flaw) => f.summary + ': ' + flaw);
	})`)
	if len(flaws) > 0 || len(all.Findings) == 0 {
		t.Errorf("of %d findings: %q", len(all.Findings), flaws)
	}
}
