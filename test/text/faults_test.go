package text

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/cause"
)

// scene is one Deployment with one pod, on a node of its own, under random names.
type scene struct {
	namespace, name, set, podName, node, thing string
	parts                                      []Part
	deployment, replicaSet, machine            *Builder
}

// nameParts include words that the reader looks for, so that a name can never be taken for one of them.
var nameParts = strings.Fields("web api db error failed pending running node pod secret warning not found quota volume ready x 7 v2 kubectl get events true none image")

func randomName(r *rand.Rand, serial int) string {
	name := string(rune('a'+serial)) + string(rune('a'+r.IntN(26)))
	for range r.IntN(4) {
		if part := nameParts[r.IntN(len(nameParts))]; r.IntN(2) == 0 || part == "7" {
			name += "-" + part
		} else {
			name = part + "-" + name
		}
	}
	return name + "z"
}

func randomFrom(r *rand.Rand, letters string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = letters[r.IntN(len(letters))]
	}
	return string(b)
}

func newScene(r *rand.Rand, serial int) *scene {
	s := &scene{namespace: randomName(r, serial), name: randomName(r, serial), node: randomName(r, serial), thing: randomName(r, serial)}
	s.set = s.name + "-" + "5" + randomFrom(r, "456789bcdf", 7) + "c"
	s.podName = s.set + "-" + randomFrom(r, "bcdfghjklmnpqrstvwxz2456789", 5)
	const spec = "spec: {replicas: 1, selector: {matchLabels: {app: $NAME}}, template: {metadata: {labels: {app: $NAME}}, spec: {containers: [{name: app, image: registry.test/app:1}]}}}"
	s.deployment = s.add("Deployment $NS/$NAME", spec+", status: {replicas: 1, updatedReplicas: 1}")
	s.replicaSet = s.add("ReplicaSet $NS/"+s.set, spec+", status: {replicas: 1}, metadata: {labels: {app: $NAME}}").Of("Deployment " + s.name)
	s.machine = Node(s.node).With("status: {nodeInfo: {kubeletVersion: v1.34.3}}")
	s.parts = append(s.parts, s.machine)
	return s
}

func (s *scene) expand(text string) string {
	return strings.NewReplacer("$NS", s.namespace, "$NAME", s.name, "$NODE", s.node, "$THING", s.thing, "$POD", s.podName).Replace(text)
}

func (s *scene) add(kindAndName, fields string) *Builder {
	b := Object(s.expand(kindAndName), s.expand(fields))
	s.parts = append(s.parts, b)
	return b
}

func (s *scene) pod(age, fields string) *Builder {
	b := Pod(s.namespace+"/"+s.podName, age).Of("ReplicaSet " + s.set).With(s.expand("metadata: {labels: {app: $NAME}}")).With(s.expand(fields))
	s.parts = append(s.parts, b)
	return b
}

func (s *scene) bound(age, fields string) *Builder {
	return s.pod(age, fields).On(s.node).With("status: {startTime: @"+age+"}").Once(age, "Scheduled", s.expand("Successfully assigned $NS/$POD to $NODE"))
}

func (s *scene) creating(fields, reason, message string) {
	s.bound("15m", fields).Event("1m", reason, s.expand(message))
}

func (s *scene) waiting(state, message string) {
	s.bound("15m", "").With("status: {podIP: 10.0.0.1}").State("state: {waiting: {reason: "+state+"}}").Event("1m", "Failed", s.expand(message))
}

func (s *scene) crashing(container, exit string) *Builder {
	return s.bound("15m", "").Container(container).
		Started("restartCount: 6, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {startedAt: @2m, finishedAt: @1m, "+exit+"}}").
		Event("20s", "BackOff", s.expand("Back-off restarting failed container app in pod $POD_$NS(0c6e1f5a-1111-4222-8333-444455556666)"))
}

func (s *scene) unschedulable(fields, reason string) *Builder {
	message := s.expand("0/%d nodes are available: " + reason + ". preemption: not eligible due to preemptionPolicy=Never.")
	message = strings.ReplaceAll(message, "%d", fmt.Sprint(scenes))
	return s.pod("15m", fields).Refused(message).Event("1m", "FailedScheduling", message)
}

// pinned leaves the pod only its own node, which refuses it for that reason.
func (s *scene) pinned(fields, reason string) {
	s.unschedulable("spec: {nodeSelector: {kubernetes.io/hostname: $NODE}}", fmt.Sprintf("1 %s, %d node(s) didn't match Pod's node affinity/selector", reason, scenes-1)).With(fields)
}

func (s *scene) refused(message string) {
	s.deployment.With("status: {replicas: 0, updatedReplicas: 0}")
	s.replicaSet.With("status: {replicas: 0}").Event("30s", "FailedCreate", s.expand("Error creating: "+message))
}

func (s *scene) serving() *Builder {
	s.deployment.With("status: {readyReplicas: 1, availableReplicas: 1}")
	s.replicaSet.With("status: {readyReplicas: 1}")
	return s.bound("40m", "").Ready()
}

// scenes is how many a cluster has.
const scenes = 4

const (
	mountsClaim = "spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: $THING}}]}"
	noSandbox   = `Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "0a1b": plugin type="bridge" failed (add): `
	noPull      = `Failed to pull image "registry.test/app:1": failed to pull and unpack image "registry.test/app:1": failed to resolve reference "registry.test/app:1": `
	liveness    = "livenessProbe: {httpGet: {path: /health, port: 80}, initialDelaySeconds: 10, periodSeconds: 10, failureThreshold: 3}"
)

// faults are what can be staged. Those with no cause look alarming and are healthy.
var faults = []struct {
	cause cause.Code
	stage func(*scene)
}{
	{"", func(s *scene) { s.serving() }},
	{"", func(s *scene) {
		s.serving().Event("40m", "FailedMount", `MountVolume.SetUp failed for volume "v" : secret "v" not found`)
	}},
	{"", func(s *scene) {
		s.serving().Ready("restartCount: 9, lastState: {terminated: {exitCode: 1, startedAt: @31m, finishedAt: @30m}}").Event("30m", "BackOff", "Back-off restarting failed container")
	}},
	{"", func(s *scene) { s.bound("20s", "").Once("15s", "Pulling", `Pulling image "registry.test/app:1"`) }},
	{cause.QuotaExceeded, func(s *scene) {
		s.add("ResourceQuota $NS/$THING", "status: {hard: {pods: 5}, used: {pods: 5}}")
		s.refused(`pods "$POD" is forbidden: exceeded quota: $THING, requested: pods=1, used: pods=5, limited: pods=5`)
	}},
	{cause.ServiceAccountMissing, func(s *scene) {
		s.refused(`pods "$POD" is forbidden: error looking up service account $NS/$THING: serviceaccount "$THING" not found`)
	}},
	{cause.PodSecurityViolation, func(s *scene) {
		s.refused(`pods "$POD" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true (pod or container "app" must set securityContext.runAsNonRoot=true)`)
	}},
	{cause.AdmissionDenied, func(s *scene) {
		s.refused(`admission webhook "$THING.test" denied the request: a team label is required`)
	}},
	{cause.InsufficientResources, func(s *scene) {
		s.unschedulable("spec: {containers: [{resources: {requests: {cpu: 9}}}]}", "%d Insufficient cpu")
	}},
	{cause.NodeSelectorMismatch, func(s *scene) {
		s.unschedulable("spec: {nodeSelector: {pool: $THING}}", "%d node(s) didn't match Pod's node affinity/selector")
	}},
	{cause.NodeCordoned, func(s *scene) {
		s.machine.With("spec: {unschedulable: true}")
		s.pinned("", "node(s) were unschedulable")
	}},
	{cause.NodeUnavailable, func(s *scene) {
		s.machine.NotReady(corev1.ConditionUnknown, "20m", "Kubelet stopped posting node status.")
		s.pinned("", "node(s) had untolerated taint {node.kubernetes.io/unreachable: }")
	}},
	{cause.ClaimMissing, func(s *scene) { s.unschedulable(mountsClaim, `persistentvolumeclaim "$THING" not found`) }},
	{cause.StorageClassMissing, func(s *scene) {
		s.add("PersistentVolumeClaim $NS/$THING", "spec: {storageClassName: $NAME}, status: {phase: Pending}").
			Event("1m", "ProvisioningFailed", s.expand(`storageclass.storage.k8s.io "$NAME" not found`))
		s.unschedulable(mountsClaim, "pod has unbound immediate PersistentVolumeClaims")
	}},
	{cause.IPExhaustion, func(s *scene) {
		s.creating("", "FailedCreatePodSandBox", noSandbox+"failed to allocate for range 0: no IP addresses available in range set: 10.1.0.1-10.1.0.6")
	}},
	{cause.NetworkNotReady, func(s *scene) {
		s.creating("", "FailedCreatePodSandBox", noSandbox+"open /run/flannel/subnet.env: no such file or directory")
	}},
	{cause.SandboxCreationFailed, func(s *scene) {
		s.creating("", "FailedCreatePodSandBox", noSandbox+"netplugin failed with no error message")
	}},
	{cause.PostBindStartupStall, func(s *scene) { s.bound("15m", "") }},
	{cause.ConfigMissing, func(s *scene) {
		s.creating("spec: {volumes: [{name: v, secret: {secretName: $THING}}]}", "FailedMount", `MountVolume.SetUp failed for volume "v" : secret "$THING" not found`)
	}},
	{cause.VolumeMultiAttach, func(s *scene) {
		s.add("PersistentVolumeClaim $NS/$THING", "spec: {volumeName: pvc-1}, status: {phase: Bound, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}")
		s.creating(mountsClaim, "FailedAttachVolume", `Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node and can't be attached to another`)
	}},
	{cause.NodeLost, func(s *scene) {
		s.machine.NotReady(corev1.ConditionUnknown, "20m", "Kubelet stopped posting node status.")
		s.bound("40m", "").Ready().Condition(corev1.PodReady, corev1.ConditionFalse, "20m")
	}},
	{cause.ImageNotFound, func(s *scene) { s.waiting("ImagePullBackOff", noPull+"registry.test/app:1: not found") }},
	{cause.ImagePullDenied, func(s *scene) { s.waiting("ErrImagePull", noPull+"unexpected status: 401 Unauthorized") }},
	{cause.RegistryUnreachable, func(s *scene) { s.waiting("ImagePullBackOff", noPull+"dial tcp: lookup registry.test: no such host") }},
	{cause.ContainerConfigError, func(s *scene) {
		s.waiting("CreateContainerConfigError", "Error: container has runAsNonRoot and image will run as root")
	}},
	{cause.CrashLoop, func(s *scene) { s.crashing("", "reason: Error, exitCode: 1") }},
	{cause.ProbeKilled, func(s *scene) {
		s.crashing(liveness, "reason: Error, exitCode: 137").Event("1m", "Killing", "Container app failed liveness probe, will be restarted").
			Event("1m", "Unhealthy", "Liveness probe failed: HTTP probe failed with statuscode: 500")
	}},
	{cause.ReadinessFailing, func(s *scene) {
		s.bound("15m", "").Container("readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 10}").Started("state: {running: {startedAt: @14m}}").
			Event("5s", "Unhealthy", "Readiness probe failed: dial tcp 10.0.0.1:80: connect: connection refused")
	}},
	{cause.NodePressureEviction, func(s *scene) {
		s.pod("15m", "spec: {nodeName: $NODE}, status: {phase: Failed, reason: Evicted, message: 'The node was low on resource: memory.'}").
			Once("2m", "Evicted", "The node was low on resource: memory.")
	}},
	// A table does not show the faults from here on.
	{cause.UntoleratedTaint, func(s *scene) {
		s.machine.With(s.expand("spec: {taints: [{key: dedicated, value: $THING, effect: NoSchedule}]}"))
		s.pinned("", "node(s) had untolerated taint(s)")
	}},
	{cause.OOMKilled, func(s *scene) { s.crashing("resources: {limits: {memory: 64Mi}}", "reason: OOMKilled, exitCode: 137") }},
	{cause.TerminationStuck, func(s *scene) {
		s.bound("40m", "").Ready().Deleted("20m", 30).Event("1m", "FailedKillPod", `error killing pod: failed to "KillContainer" for "app" with KillContainerError: "DeadlineExceeded"`)
	}},
}

const notInTables = 3
