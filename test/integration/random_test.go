package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/controlplane"
)

func (d dice) smallNode(name string) string {
	return fmt.Sprintf("%s: metadata: {labels: {topology.kubernetes.io/zone: %s, pool: %s}}, spec: {%s taints: [%s]}, status: {allocatable: {cpu: %q, pods: %q}}",
		name, d.pick("a", "a", "b"), d.pick("web", "web", "batch"), d.maybe(8, "unschedulable: true"), d.maybe(5, "{key: dedicated, value: db, effect: NoSchedule}"), d.pick("1", "2", "2", "4"), d.pick("2", "110", "110", "110"))
}

func (d dice) podSpec(image string, volume bool) string {
	spec := fmt.Sprintf("containers: [{name: app, image: %s, %s resources: {requests: {cpu: %s}}}, %s], ", image,
		d.maybe(8, "ports: [{containerPort: 80, hostPort: 8080}]"), d.pick("100m", "100m", "400m", "700m", "1100m", "2500m"), d.maybe(5, "{name: proxy, image: proxy, resources: {requests: {cpu: 200m}}}"))
	spec += d.maybe(4, "nodeSelector: {pool: web}", "nodeSelector: {pool: batch}", "nodeSelector: {pool: bacth}", "nodeSelector: {disk: ssd}")
	spec += d.maybe(4, affinity("podAntiAffinity", "web"), affinity("podAntiAffinity", "web"), affinity("podAffinity", "web"), affinity("podAffinity", "hog"), affinity("podAntiAffinity", "hog"),
		strings.Replace(affinity("podAntiAffinity", "web"), "kubernetes.io/hostname", "topology.kubernetes.io/zone", 1))
	spec += d.maybe(5, spread("topology.kubernetes.io/zone", ""), spread("kubernetes.io/hostname", ""), spread("topology.kubernetes.io/zone", "minDomains: 3"))
	spec += d.maybe(14, "serviceAccountName: absent", "priorityClassName: absent-$NS")
	if volume {
		spec += mountsData
	}
	return strings.TrimSuffix(spec, ", ")
}

// draw returns a random cluster, with what is to be applied to it. With first set, that is an update.
func draw(seed uint64) (sc scene, first string) {
	d := dice{rand.New(rand.NewPCG(seed, 4))}
	for i := range 1 + d.IntN(4) {
		sc.nodes = append(sc.nodes, d.smallNode("node-"+strconv.Itoa(i)))
	}
	sc.before = []string{podOn("hog", "node-0", requests("cpu: "+d.pick("0", "300m", "800m"))+", "+strings.TrimSuffix(d.maybe(3, "hostname: hog"), ", "))}
	if d.IntN(5) == 0 {
		sc.before = append(sc.before, quota(d.pick("pods: 3", "requests.cpu: 2")))
	}
	kind, replicas, volume := d.IntN(10), 1+d.IntN(4), d.IntN(7) == 0
	if volume {
		sc.before = append(sc.before, disk...)
	}
	strategy := d.maybe(3, "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}")
	policy := d.maybe(2, "podManagementPolicy: Parallel")
	workload := func(spec string) string {
		switch {
		case kind < 6:
			return fmt.Sprintf("apps/v1 Deployment web: spec: {replicas: %d, %s %s}", replicas, strategy, template("web", spec))
		case kind < 8:
			return statefulSet("web", replicas, spec, policy)
		case kind < 9:
			return daemonSet("web", spec)
		}
		return job("web", spec)
	}
	spec := d.podSpec("app:1", volume)
	if kind < 9 && d.IntN(2) == 0 {
		if first, spec = workload(spec), strings.Replace(spec, "app:1", "app:2", 1); d.IntN(2) == 0 {
			spec = d.podSpec("app:2", volume)
		}
	}
	sc.stuck = []string{workload(spec)}
	return sc, first
}

// tally is what the random workloads have shown.
type tally struct {
	sync.Mutex
	drawn, stuck, fixed, fixes int
	// certain are the predictions that did not depend on the scheduler's choices.
	predicted, certain int
	causes             map[string]int
}

// trial stages one drawing and proves one of its verified fixes. It returns how many there are, or -1 if nothing is stuck.
func (s *stage) trial(seed uint64, nth int, sum *tally) int {
	sc, first := draw(seed)
	manifests := sc.stuck
	sc.stuck = nil
	s.set(sc)
	if first != "" {
		s.apply(first)
		s.settle()
	}
	var prediction finding.Report
	if nth == 0 {
		var err error
		prediction, err = run(s.Context(), s.manifests(manifests...), "check", "-f", "-", "-o", "json", "--kubeconfig", s.Kubeconfig, "-n", s.namespace).report()
		s.must(err)
	}
	s.apply(manifests...)
	// A Job's status lags its pods, and a controller may be in a short back-off.
	var report finding.Report
	s.eventually(func() (err error) {
		if s.settle(); s.finished() == nil {
			report = finding.Report{}
			return nil
		}
		if report, err = s.whystuck("-o", "json", afterGrace()).report(); err == nil && (len(report.Findings) == 0 || report.Findings[0].Cause == "ControllerBackOff") {
			return fmt.Errorf("%w, and nothing says why", s.finished())
		}
		// On a busy machine a rollout may pause in a state that looks stuck, so a surprise has to last.
		if err == nil && nth == 0 && len(prediction.Findings) == 0 {
			return fmt.Errorf("check foresaw nothing\nand what happened is %+v\nfor %v then %v on %v", report.Findings, first, manifests, sc)
		}
		return err
	})
	stuck := len(report.Findings) > 0
	if nth == 0 {
		sure := len(prediction.Findings) == 0 || prediction.Findings[0].Confidence == finding.Confirmed
		if sure && stuck != (len(prediction.Findings) > 0) {
			s.Errorf("check foresaw %+v\nand what happened is %+v\nfor %v then %v on %v", prediction.Findings, report.Findings, first, manifests, sc)
		}
		sum.Lock()
		sum.drawn, sum.certain, sum.predicted = sum.drawn+1, sum.certain+one(sure), sum.predicted+one(stuck == (len(prediction.Findings) > 0))
		sum.Unlock()
	}
	if !stuck {
		return -1
	}
	fixes := verified(report.Findings[0])
	if nth < len(fixes) {
		s.Logf("%v then %v on %v", first, manifests, sc)
		s.prove(fixes[nth])
	} else if nth == 0 {
		s.show(afterGrace())
	}
	sum.Lock()
	defer sum.Unlock()
	if sum.fixes += one(nth < len(fixes)); nth == 0 {
		sum.stuck, sum.fixed = sum.stuck+1, sum.fixed+one(len(fixes) > 0)
		sum.causes[string(report.Findings[0].Cause)]++
	}
	return len(fixes)
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// TestRandomWorkloads draws workloads until enough are stuck. Of each, check has to foresee the fate, and every verified fix has to work.
func TestRandomWorkloads(t *testing.T) {
	controlplane.Require(t)
	want, sum, next := 200, &tally{causes: map[string]int{}}, uint64(0)
	if n, err := strconv.Atoi(os.Getenv("WHYSTUCK_TEST_WORKLOADS")); err == nil {
		want = n
	}
	take := func() (uint64, bool) {
		sum.Lock()
		defer sum.Unlock()
		next++
		return next, sum.stuck < want && next < uint64(4*want)
	}
	// Nodes are shared by all of a cluster, so each lane has a control plane of its own.
	var lanes sync.WaitGroup
	for range 3 {
		lanes.Go(func() {
			plane, err := controlplane.Start()
			if err != nil {
				t.Error(err)
				return
			}
			defer plane.Stop()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if err := plane.ReportPods(ctx); err != nil {
				t.Error(err)
				return
			}
			for seed, more := take(); more; seed, more = take() {
				for nth, fixes := 0, 1; nth < fixes; nth++ {
					t.Run(fmt.Sprintf("seed %d fix %d", seed, nth+1), func(t *testing.T) { fixes = stageOn(t, plane).trial(seed, nth, sum) })
				}
			}
		})
	}
	lanes.Wait()
	t.Logf("%d workloads; check was right about %d and certain about %d. %d were stuck, %d of them had a verified fix, and %d fixes were run. Causes: %v",
		sum.drawn, sum.predicted, sum.certain, sum.stuck, sum.fixed, sum.fixes, sum.causes)
	if sum.stuck < want || sum.fixed*10 < sum.stuck*8 {
		t.Error("too few workloads were stuck, or had a verified fix")
	}
}
