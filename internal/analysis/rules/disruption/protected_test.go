package disruption_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestProtectingFinalizers(t *testing.T) {
	const retain = `patch persistentvolume/disk --type=merge -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`
	claim := func() *Builder {
		return Object("PersistentVolumeClaim data", "spec: {volumeName: disk}, status: {phase: Bound}")
	}
	deletedClaim := func(finalizers ...string) Part {
		return claim().Deleted("5m", 0, append([]string{"kubernetes.io/pvc-protection"}, finalizers...)...)
	}
	justDeleted := func() Part { return claim().Deleted("5s", 0, "kubernetes.io/pvc-protection") }
	volume := func(policy string) *Builder {
		return Object("PersistentVolume disk", "spec: {persistentVolumeReclaimPolicy: "+policy+", claimRef: {namespace: shop, name: data}}, status: {phase: Bound}")
	}
	const mounts = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}"
	user := Pod("web", "9h").On("a").Ready().With(mounts)
	stuck, strip := []string{"FinalizerStuck"}, []string{"/metadata/finalizers"}
	cases := []Case{
		{Name: "a mounted PVC", Given: on(deletedClaim(), volume("Delete"), user), Want: stuck, Says: []string{"No controller is known to recreate web"}, Omits: strip},
		{Name: "deleted a moment ago", Given: on(justDeleted(), volume("Delete"), user), Want: stuck},
		{Name: "a bound volume, deleted a moment ago", Given: on(claim(), volume("Delete").Deleted("5s", 0, "kubernetes.io/pv-protection"), user), Want: stuck},
		{Name: "its volume is not shown", Given: on(deletedClaim(), user), Unread: []snapshot.Kind{snapshot.PVs}, Want: stuck, Omits: strip},
		{Name: "its pods are not shown", Given: on(deletedClaim(), volume("Delete")), Asking: "pvc/data", Unread: []snapshot.Kind{snapshot.Pods}, Want: stuck, Omits: strip},
		{Name: "another finalizer holds it too", Given: on(deletedClaim("example.test/backup"), volume("Delete")), Want: stuck, Says: []string{"/metadata/finalizers/1"}},
		{Name: "a new pod waits for it", Given: on(deletedClaim(), volume("Delete"), user, Pod("next", "4m").With(mounts).Refused(`0/1 nodes are available: persistentvolumeclaim "data" is being deleted.`)),
			Asking: "next", Want: []string{"ClaimMissing"}},
		{Name: "a volume that its provisioner has failed to delete", Want: stuck, Says: []string{"can be deleted at any moment"},
			Given: on(volume("Delete").With("status: {phase: Failed}").Deleted("5m", 0, "external-provisioner.volume.kubernetes.io/finalizer"))},
		{Name: "its pod crashes", Asking: "pod/db", Want: []string{"CrashLoop"}, Given: on(deletedClaim(), volume("Delete"), Pod("db", "9h").On("a").With(mounts).
			Started("restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, finishedAt: @1m}}"))},
		{Name: "its pod runs out of memory", Asking: "pod/db", Want: []string{"OOMKilled"}, Given: on(deletedClaim(), volume("Delete"), Pod("db", "9h").On("a").With(mounts).
			Started("restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: @1m}}"))},
		{Name: "a bound volume", Given: on(claim(), volume("Delete").Deleted("5m", 0, "kubernetes.io/pv-protection"), user), Want: stuck, Says: []string{"bound to PersistentVolumeClaim shop/data"}, Omits: strip},
	}
	Run(t, cases)
	for _, c := range cases {
		if first := c.Diagnose(t).Findings[0].Fixes[0]; len(first.Commands) != 1 || first.Commands[0] != "kubectl "+retain {
			t.Errorf("%s: the first fix is %+v", c.Name, first)
		}
	}
	Run(t, []Case{
		{Name: "its pod is stopping too", Given: on(justDeleted(), volume("Delete"), Pod("web", "9h").On("a").Ready().With(mounts).Deleted("5s", 30)), Waiting: 2},
		{Name: "the volume is retained already", Given: on(deletedClaim(), volume("Retain"), user), Want: stuck, Says: []string{"its data is kept"}, Omits: []string{retain}},
		{Name: "without orphan, the dependents would be deleted", Given: on(Object("StatefulSet db", "").Deleted("5m", 0, "orphan")), Want: stuck, Omits: strip},
		{Name: "a namespace waits for a mounted PVC", Want: stuck, Omits: []string{"from each of those objects"}, Asking: "ns/old",
			Given: on(Object("Namespace old", `status: {phase: Terminating, conditions: [{type: NamespaceFinalizersRemaining, status: "True",
				message: "Some content in the namespace has finalizers remaining: kubernetes.io/pvc-protection in 1 resource instances"}]}`).Deleted("1h", 0))},
	})
}
