package placement

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// maxCachedResults is small because replicas come one after another, and on a large cluster a result is large.
const maxCachedResults = 5

type cachedResult struct {
	signature string
	result    *Result
}

// Filter tests the pod on every node with every filter.
func (c *Cluster) Filter(pod *corev1.Pod) *Result {
	signature := signatureOf(pod)
	if !c.snapshot.Observed(pod, snapshot.Spec) {
		// Pods that look alike may differ in what is not known of them.
		signature += pod.Name
	}
	defer c.lockPlugins()()
	for _, cached := range c.recent {
		if cached.signature == signature {
			return cached.result
		}
	}
	if len(c.recent) == maxCachedResults {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	result := c.newCycle(pod).filterAllNodes()
	c.recent = append(c.recent, cachedResult{signature, result})
	return result
}

// signatureOf is equal for pods that every filter treats alike, such as replicas.
func signatureOf(pod *corev1.Pod) string {
	essence := corev1.Pod{Spec: pod.Spec}
	essence.Namespace, essence.Labels = pod.Namespace, pod.Labels
	// The volume of a ServiceAccount's token has a random name.
	essence.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Projected != nil })
	essence.Spec.InitContainers, essence.Spec.Containers = nil, nil
	for _, c := range kube.Containers(pod) {
		container := corev1.Container{Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules}
		if c.Init {
			essence.Spec.InitContainers = append(essence.Spec.InitContainers, container)
		} else {
			essence.Spec.Containers = append(essence.Spec.Containers, container)
		}
	}
	ownsPVCs := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
	if ownsPVCs || len(pod.Spec.ResourceClaims) > 0 || pod.Status.NominatedNodeName != "" {
		essence.Name = pod.Name
	}
	encoded, err := json.Marshal(&essence)
	if err != nil {
		return pod.Namespace + "/" + pod.Name
	}
	return string(encoded)
}
