package disruption_test

import (
	"fmt"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// again is a StatefulSet's pod that has been put on those nodes in turn, two minutes apart, and removed with that event from all but the last.
func again(reason, message string, nodes ...string) *Builder {
	pod := Pod("db-0", "1m").Of("StatefulSet db").On(nodes[len(nodes)-1]).Ready().With("metadata: {labels: {app: db}}")
	for i, node := range nodes {
		minutes := 2*(len(nodes)-i) - 1
		if i > 0 && reason != "" {
			pod.Once(fmt.Sprintf("%dm5s", minutes), reason, message)
		}
		pod.Once(fmt.Sprintf("%dm", minutes), "Scheduled", "Successfully assigned shop/db-0 to "+node)
	}
	return pod
}

func db(parts ...Part) []Part {
	return append(parts, Object("StatefulSet db", "spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}"), Node("b"))
}

func TestLoops(t *testing.T) {
	const descheduled = "pod eviction from a node by sigs.k8s.io/descheduler"
	home, loop := []string{"a", "a", "a", "a", "a"}, []string{"EvictionLoop StatefulSet shop/db high confirmed"}
	guess := []string{"EvictionLoop StatefulSet shop/db high likely"}
	leaving := Node("a").With("spec: {taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}").Once("9m", "DisruptionTerminating", "Disrupting Node: Underutilized/Delete")
	zonal := []Part{
		Object("PersistentVolumeClaim data", "spec: {volumeName: disk}, metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, status: {phase: Bound}"),
		Object("PersistentVolume disk", "spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [east]}]}]}}}"),
		Node("a").With("metadata: {labels: {zone: east}}"),
	}
	confirmed := again(message.Audit, message.Audited(true, "tidy", "", ""), home...)
	for minutes := 1; minutes < 8; minutes += 2 {
		confirmed.Once(fmt.Sprintf("%dm2s", minutes), message.Audit, message.Audited(false, "virtual", "", ""))
	}
	Run(t, []Case{
		{Name: "the descheduler and the scheduler disagree", Given: db(Node("a"), again("LowNodeUtilization", descheduled, home...)), Want: loop,
			Says: []string{"The descheduler keeps evicting its pods: 4 times, about every 2m", "LowNodeUtilization", "not cordoned"}},
		{Name: "an eviction that failed removed nothing", Given: db(Node("a"), again("LowNodeUtilization", descheduled+" failed: too many requests", "a"))},
		{Name: "the VPA's recommendation is never applied", Want: loop, Says: []string{"The VPA updater", "admission controller"},
			Given: db(Node("a"), again("EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.", "a", "b", "a", "b"))},
		{Name: "cluster-autoscaler chases it", Given: db(Node("a"), again("ScaleDown", "deleting pod for node scale down", "a", "b", "a", "b")), Want: loop, Says: []string{"safe-to-evict"}},
		{Name: "one eviction", Given: db(Node("a"), again("Evicted", "Evicted pod: Underutilized", "b", "a"))},
		{Name: "only Karpenter's taint tells, and the pod tolerates it", Want: guess, Says: []string{"Karpenter probably", "Underutilized", "tolerates the taint"},
			Given: db(leaving, again("", "", home...).With("spec: {tolerations: [{operator: Exists}]}"))},
		{Name: "only kured's annotation tells", Want: guess, Says: []string{"kured probably"},
			Given: db(Node("a").With("metadata: {annotations: {weave.works/kured-reboot-in-progress: now}}"), again("", "", home...))},
		{Name: "a zonal volume brings it back", Want: guess, Says: []string{`PVC "data" is tied to`, "None of the usual senders"},
			Given: db(append(zonal, again("", "", home...).With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}"))...)},
		{Name: "a virtual kubelet only confirms each eviction", Given: db(Node("a"), confirmed), Want: loop, Says: []string{"User tidy keeps evicting its pods: 4 times"}, Omits: []string{"virtual"}},
		{Name: "an upgrade meets it on node after node", Given: db(Node("a"), again("", "", "c", "d", "b", "a"))},
	})
}

// replicas is a StatefulSet of three, each of whose pods has been removed once, with that event, and has come back.
func replicas(reason, text string) []Part {
	parts := []Part{Node("a"), Object("StatefulSet db", "spec: {replicas: 3}, status: {replicas: 3, updatedReplicas: 3, readyReplicas: 3}")}
	for i := range 3 {
		name, age := fmt.Sprint("db-", i), fmt.Sprint(2*i+1, "m")
		parts = append(parts, Pod(name, age).Of("StatefulSet db").On("a").Ready().Once(age+"5s", reason, text).Once(age, "Scheduled", "Successfully assigned shop/"+name+" to a"))
	}
	return parts
}

// gone are pods of a controller that no longer exist, each with one event, that many minutes apart.
type gone struct {
	stem, reason, text string
	count, minutes     int
}

func (g gone) events(about *Builder) *Builder {
	for i := range g.count {
		about.About(fmt.Sprintf("%s-bcdf%c", g.stem, "ghjklmnpqrstvwxz"[i]), fmt.Sprint(1+i*g.minutes, "m"), g.reason, g.text)
	}
	return about
}

func TestUpkeepIsNoLoop(t *testing.T) {
	evicts, deletes := message.Audited(true, "eks:node-manager", "", ""), message.Audited(false, "janitor", "", "")
	web := func() *Builder {
		return Object("Deployment web", "spec: {replicas: 1}, status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}")
	}
	placed := gone{"web-7d9c6b5f4d", "Scheduled", "Successfully assigned shop/web to a", 8, 0}
	Run(t, []Case{
		{Name: "the VPA evicts each replica once", Given: replicas("EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.")},
		{Name: "an operator rolls each replica once", Given: replicas(message.Audit, deletes)},
		{Name: "Karpenter replaces drifted nodes", Given: db(Node("a"), again("Evicted", "Evicted pod: Drifted", "c", "d", "b", "a"))},
		{Name: "a provider upgrades node after node", Given: db(Node("a"), again(message.Audit, evicts, "c", "d", "b", "a"))},
		{Name: "a weekly chore", Given: db(gone{"web-7d9c6b5f4d", message.Audit, evicts, 8, 7 * 24 * 60}.events(web()))},
		{Name: "the same, every two minutes", Given: db(gone{"web-7d9c6b5f4d", message.Audit, evicts, 8, 2}.events(web())), Want: []string{"EvictionLoop Deployment shop/web"}},
		{Name: "a janitor clears away a Job's pods", Given: db(gone{"once", message.Audit, deletes, 8, 2}.events(Object("Job once", "status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]}")))},
		{Name: "pods come and go with no word", Given: db(Node("a"), placed.events(web())), Want: []string{"EvictionLoop Deployment shop/web"}},
		{Name: "the same, as it is scaled down", Given: db(Node("a"), placed.events(web().Once("30s", "ScalingReplicaSet", "Scaled down replica set web-7d9c6b5f4d from 9 to 1")))},
	})
}

func TestStalledDrains(t *testing.T) {
	spent := func(name string) Part {
		return Object("PodDisruptionBudget "+name, "spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}, status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}")
	}
	refusal := message.Audited(true, "admin", "", "Cannot evict pod as it would violate the pod's disruption budget.")
	pod := func() *Builder { return again("", "", "a") }
	tainted := func(key string) *Builder {
		return Node("a").With("spec: {taints: [{key: " + key + ", effect: NoSchedule}]}")
	}
	Run(t, []Case{
		{Name: "a tight budget on an open node", Given: db(Node("a"), pod(), spent("db"))},
		{Name: "on a cordoned one", Given: db(Node("a").With("spec: {unschedulable: true}"), pod(), spent("db")), Want: []string{"EvictionBlocked StatefulSet shop/db warning possible"}},
		{Name: "on one that the autoscaler is removing", Given: db(tainted("ToBeDeletedByClusterAutoscaler"), pod(), spent("db")),
			Want: []string{"EvictionBlocked StatefulSet shop/db warning likely"}, Says: []string{"luster-autoscaler cannot evict"}},
		{Name: "the pod before is being replaced", Waiting: 1, Given: db(tainted("karpenter.sh/disrupted"), pod(), Pod("db-1", "8s").Of("StatefulSet db").On("b"),
			Object("PodDisruptionBudget db", "spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}, status: {currentHealthy: 1, desiredHealthy: 1, expectedPods: 2}"))},
		{Name: "a refusal of yesterday", Given: db(Node("a"), spent("db"), Pod("db-0", "48h").Of("StatefulSet db").On("a").Ready().Once("24h", message.Audit, refusal))},
		{Name: "a refusal of just now", Given: db(Node("a"), spent("db"), Pod("db-0", "48h").Of("StatefulSet db").On("a").Ready().Once("5s", message.Audit, refusal)), Want: []string{"EvictionBlocked"}},
		{Name: "two budgets", Given: db(tainted("karpenter.sh/disrupted"), pod(), spent("db"), spent("all")), Want: []string{"EvictionBlocked"}, Says: []string{"more than one"}},
		{Name: "an annotation", Want: []string{"EvictionBlocked StatefulSet shop/db high confirmed"}, Says: []string{"do-not-disrupt"},
			Given: db(tainted("karpenter.sh/disrupted").Event("1m", "FailedDraining", "Failed to drain node, 1 pods are waiting to be evicted"), pod().With("metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}"))},
	})
}
