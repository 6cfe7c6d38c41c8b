package startup_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

const (
	mountTimeout = "Unable to attach or mount volumes: unmounted volumes=[media], unattached volumes=[media]: timed out waiting for the condition"
	noAddress    = `Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "ab": plugin type="bridge" failed (add): failed to allocate for range 0: no IP addresses available in range set: 10.1.0.1-10.1.0.6`
	hang         = "Failed to create pod sandbox: rpc error: code = DeadlineExceeded desc = context deadline exceeded"
	noCNI        = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized"
	mountsClaim  = "spec: {volumes: [{name: media, persistentVolumeClaim: {claimName: uploads}}]}"
	mountsSecret = "spec: {volumes: [{name: tls, secret: {secretName: web-tls, items: [{key: tls.crt, path: crt}]}}]}"
)

func creating(age string) *Builder { return Pod("web", age).On("a") }

func TestNetwork(t *testing.T) {
	a := Node("a")
	Run(t, []Case{
		{Name: "nine silent minutes are a wait", Given: []Part{a, creating("9m")}, Waiting: 1},
		{Name: "ten are a stall", Given: []Part{a, creating("10m").Condition(corev1.PodReadyToStartContainers, corev1.ConditionFalse, "")},
			Want: []string{"PostBindStartupStall Pod shop/web high likely"}, Says: []string{"PodReadyToStartContainers is False"}, Omits: []string{"stalled in this way"}},
		{Name: "thirty are critical", Given: []Part{a, creating("30m")}, Want: []string{"PostBindStartupStall Pod shop/web critical"}},
		{Name: "a stall counts from the binding", Given: []Part{a, creating("2h").Condition(corev1.PodScheduled, corev1.ConditionTrue, "3m")}, Waiting: 1},
		{Name: "a stall is found with events forbidden", Given: []Part{a, creating("15m")}, Unread: []snapshot.Kind{snapshot.Events},
			Want: []string{"PostBindStartupStall Pod shop/web high possible"}},
		{Name: "stalls on one node are one finding, which counts neither the young nor those waiting for a volume",
			Given: []Part{a, creating("15m"), Pod("api", "12m").On("a"), Pod("other/job", "11m").On("a"), Pod("young", "1m").On("a"), Pod("db", "20m").On("a").Event("1m", "FailedMount", mountTimeout)},
			Want:  []string{"PostBindStartupStall Node a", "VolumeMount Pod shop/db"}, Says: []string{"3 pods are stalled"}},
		{Name: "a pod that is asked about alone still counts its neighbours", Given: []Part{a, creating("15m"), Pod("api", "12m").On("a").Event("1m", "FailedCreatePodSandBox", hang)},
			Asking: "web", Want: []string{"PostBindStartupStall Pod shop/web"}, Says: []string{"2 pods are stalled"}},
		{Name: "a pod with an address is not stalled", Given: []Part{a, creating("15m").With("status: {podIP: 10.0.0.1}")}, Want: []string{"Unexplained"}},
		{Name: "an expired sandbox event leaves a stall", Given: []Part{a, creating("25m").Event("20m", "FailedCreatePodSandBox", hang)}, Want: []string{"PostBindStartupStall"}},
		{Name: "an expired volume event never does", Given: []Part{a, creating("25m").Event("20m", "FailedMount", mountTimeout)}, Want: []string{"VolumeMount Pod shop/web high likely"}},
		{Name: "the latest event picks the family", Given: []Part{a, creating("8m").Event("5m", "FailedCreatePodSandBox", noAddress).Event("1m", "FailedMount", mountTimeout)}, Want: []string{"VolumeMount"}},
		{Name: "within the family the most specific wins", Given: []Part{a, creating("8m").Event("5m", "FailedCreatePodSandBox", noAddress).Event("1m", "FailedCreatePodSandBox", hang)},
			Want: []string{"IPExhaustion Pod shop/web critical"}, Says: []string{"10.1.0.1-10.1.0.6"}},
		{Name: "a failing sandbox is critical from thirty minutes", Given: []Part{a, creating("31m").Event("1m", "FailedCreatePodSandBox", hang)}, Want: []string{"SandboxCreationFailed Pod shop/web critical"}},
		{Name: "a pull shows that the sandbox came", Given: []Part{a, creating("3m").Event("2m", "FailedCreatePodSandBox", noAddress).Event("1m", "Pulling", `Pulling image "registry.test/app:1"`)}, Waiting: 1},
		{Name: "the pause image is the registry's fault",
			Given: []Part{a, creating("3m").Event("1m", "FailedCreatePodSandBox", `Failed to create pod sandbox: failed to get sandbox image "mirror.test/pause:3.9": dial tcp 10.0.0.9:443: i/o timeout`)},
			Want:  []string{"RegistryUnreachable"}, Says: []string{"mirror.test/pause:3.9"}},
		{Name: "a node with no CNI explains a pod with no event, and one that cannot be placed",
			Given: []Part{Node("a").NotReady(corev1.ConditionFalse, "20m", noCNI), creating("2m"), Pod("api", "2m").Refused("0/1 nodes are available: 1 node(s) had untolerated taint(s).")},
			Want:  []string{"NetworkNotReady Node a"}, Says: []string{"Pod shop/api"}},
		{Name: "a node that has just joined may take its time", Waiting: 1,
			Given: []Part{Node("a").With("metadata: {creationTimestamp: @1m}").NotReady(corev1.ConditionFalse, "1m", noCNI), creating("50s").Event("1s", "NetworkNotReady", noCNI)}},
		{Name: "a node that is ready now overrules the event", Given: []Part{a, creating("2m").Event("30s", "NetworkNotReady", noCNI)}, Waiting: 1},
		{Name: "the network plugin's own crash comes first",
			Given: []Part{a, creating("3m").Event("1m", "FailedCreatePodSandBox", "stat /var/lib/calico/nodename: no such file or directory"),
				Pod("kube-system/calico-x", "1h").Of("DaemonSet calico").With("spec: {hostNetwork: true}").On("a").Started("restartCount: 9, state: {waiting: {reason: CrashLoopBackOff}}")},
			Want: []string{"CrashLoop DaemonSet kube-system/calico", "NetworkNotReady Pod shop/web"}},
	})
}

func TestVolumes(t *testing.T) {
	a, b := Node("a"), Node("b")
	claim := Object("PersistentVolumeClaim uploads", "spec: {accessModes: [ReadWriteOnce], volumeName: pv1}, status: {phase: Bound}")
	volume := func(source string) Part { return Object("PersistentVolume pv1", "spec: {"+source+"}") }
	disk := volume("accessModes: [ReadWriteOnce], csi: {driver: disk.test}")
	driver := Object("CSIDriver disk.test", "")
	holder := func() *Builder { return Pod("api-1-x", "9h").Of("ReplicaSet api-1").With(mountsClaim).On("b").Ready() }
	attachment := func(node, status string) Part {
		return Object("VolumeAttachment va", "spec: {attacher: disk.test, nodeName: "+node+", source: {persistentVolumeName: pv1}}, status: {"+status+"}")
	}
	waiter := func(age string) *Builder { return creating(age).With(mountsClaim) }
	const noRootCA = `MountVolume.SetUp failed for volume "kube-api-access-abcde" : configmap "kube-root-ca.crt" not found`
	Run(t, []Case{
		{Name: "a timeout is a conflict when the claim is in use elsewhere", Given: []Part{a, b, claim, disk, driver, holder(), waiter("2h").Event("1m", "FailedMount", mountTimeout)},
			Want: []string{"VolumeMultiAttach Pod shop/web critical confirmed"}, Says: []string{`PVC "uploads" is ReadWriteOnce and in use on b by Deployment shop/api`, "podAffinity"}},
		{Name: "so is silence", Given: []Part{a, b, claim, disk, driver, holder(), waiter("2h")}, Unread: []snapshot.Kind{snapshot.Events}, Want: []string{"VolumeMultiAttach"}},
		{Name: "it is less sure without the volume", Given: []Part{a, b, claim, holder(), waiter("5m")}, Unread: []snapshot.Kind{snapshot.PVs}, Want: []string{"VolumeMultiAttach Pod shop/web critical likely"}},
		{Name: "a rollout blocks itself", Given: []Part{a, b, claim, disk, driver, holder(), waiter("5m").Of("ReplicaSet api-2")}, Want: []string{"VolumeMultiAttach Deployment shop/api"}, Says: []string{"Recreate"}},
		{Name: "NFS does not conflict", Given: []Part{a, b, claim, volume("accessModes: [ReadWriteOnce], nfs: {server: s, path: /}"), holder(), waiter("5m")}, Waiting: 1},
		{Name: "nor does a driver that does not attach", Given: []Part{a, b, claim, disk, Object("CSIDriver disk.test", "spec: {attachRequired: false}"), holder(), waiter("5m")}, Waiting: 1},
		{Name: "nor a holder that has finished", Given: []Part{a, b, claim, disk, driver, holder().With("status: {phase: Succeeded}"), waiter("5m")}, Waiting: 1},
		{Name: "a holder that is stopping is waited for", Given: []Part{a, b, claim, disk, driver, holder().Deleted("10s", 30), waiter("10s")}, Waiting: 2},
		{Name: "an attachment is left on a dead node", Given: []Part{a, Node("b").NotReady(corev1.ConditionUnknown, "1h", ""), claim, disk, attachment("b", "attached: true"), waiter("5m")},
			Want: []string{"VolumeMultiAttach"}, Says: []string{"still attached to node b", "out-of-service"}},
		{Name: "an attachment has the real error", Given: []Part{a, claim, disk, attachment("a", "attached: false, attachError: {message: UnauthorizedOperation}"), waiter("5m").Event("1m", "FailedMount", mountTimeout)},
			Want: []string{"VolumeAttach Pod shop/web high"}, Says: []string{"lacks a permission"}},
		{Name: "a later attach clears the error", Waiting: 1, Given: []Part{a, claim, disk, waiter("2m").
			Event("90s", "FailedAttachVolume", `Multi-Attach error for volume "pv1" Volume is already exclusively attached`).Event("10s", "SuccessfulAttachVolume", `AttachVolume.Attach succeeded for volume "pv1" `)}},
		{Name: "the node lacks the driver", Given: []Part{a, claim, disk, Object("CSINode a", ""), Object("CSINode b", "spec: {drivers: [{name: disk.test, nodeID: b}]}"), waiter("5m")},
			Want: []string{"CSIDriverMissing"}, Says: []string{"registered on b"}},
		{Name: "a Secret is misspelt", Given: []Part{a, Object("Secret web-tsl", ""), creating("1m").With(mountsSecret)}, Want: []string{"ConfigMissing"}, Says: []string{`Did you mean "web-tsl"`}},
		{Name: "a key is missing", Given: []Part{a, Object("Secret web-tls", "stringData: {tls.cert: hunter2-canary}"), creating("1m").With(mountsSecret).
			Event("5s", "FailedMount", `MountVolume.SetUp failed for volume "tls" : references non-existent secret key: tls.crt`)},
			Want: []string{"ConfigMissing"}, Says: []string{`Secret "web-tls" has no key "tls.crt"`, "tls.cert"}, Omits: []string{"hunter2"}},
		{Name: "a new namespace's CA is on its way", Given: []Part{a, creating("4s").Event("2s", "FailedMount", noRootCA)}, Waiting: 1},
		{Name: "a CA that never comes is its publisher's fault", Given: []Part{a, Object("ConfigMap other/kube-root-ca.crt", ""), creating("5m").Event("2s", "FailedMount", noRootCA)},
			Want: []string{"ConfigMissing Pod shop/web high confirmed"}, Says: []string{"log of kube-controller-manager"}, Omits: []string{"Create ConfigMap", "namespace other"}},
		{Name: "a mesh's CA is on its way", Given: []Part{a, creating("4s").With("spec: {volumes: [{name: ca, configMap: {name: istio-ca-root-cert}}]}")}, Waiting: 1},
		{Name: "Secrets that were not read are not missing", Given: []Part{a, creating("1m").With(mountsSecret)}, Unread: []snapshot.Kind{snapshot.Secrets}, Waiting: 1},
		{Name: "a Secret that exists now overrules the event", Waiting: 1, Given: []Part{a, Object("Secret web-tls", "stringData: {tls.crt: x}"), creating("1m").With(mountsSecret).
			Event("5s", "FailedMount", `MountVolume.SetUp failed for volume "tls" : secret "web-tls" not found`)}},
	})
}

func TestLostNode(t *testing.T) {
	dead := Node("a").NotReady(corev1.ConditionUnknown, "20m", "Kubelet stopped posting node status.")
	marked := func() *Builder {
		return Pod("web", "9h").On("a").Ready().Condition(corev1.PodReady, corev1.ConditionFalse, "20m")
	}
	Run(t, []Case{
		{Name: "everything on a dead node is one finding", Want: []string{"NodeLost Node a"}, Says: []string{"stopped reporting"},
			Given: []Part{dead, marked(), Pod("db-0", "9h").On("a").Ready().Deleted("15m", 30, "example.test/x"), Pod("crash", "9h").On("a").Started("state: {waiting: {reason: CrashLoopBackOff}}")}},
		{Name: "the node is gone", Given: []Part{Node("b"), marked()}, Want: []string{"NodeLost Pod shop/web high confirmed"}, Says: []string{"no longer exists"}},
		{Name: "the pod alone shows it", Given: []Part{marked()}, Unread: []snapshot.Kind{snapshot.Nodes}, Want: []string{"NodeLost Pod shop/web high likely"}},
		{Name: "an old heartbeat proves nothing", Given: []Part{Node("a").With(`status: {conditions: [{type: Ready, status: "True", lastHeartbeatTime: @9h}]}`), Pod("web", "9h").On("a").Ready()}},
		{Name: "the runtime of a node that still reports is down", Given: []Part{Node("a").NotReady(corev1.ConditionFalse, "20m", "PLEG is not healthy"), marked()},
			Want: []string{"NodeLost"}, Says: []string{"container runtime"}},
	})
}
