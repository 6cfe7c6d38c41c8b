package addon

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Labels and annotations that tie a node to what made it.
const (
	NodePoolLabel = "karpenter.sh/nodepool"
	// InitializedLabel is set once Karpenter finds its node ready and free of startup taints.
	InitializedLabel = "karpenter.sh/initialized"
	// ClusterName is a label of a Machine, and an annotation of its node.
	ClusterName       = "cluster.x-k8s.io/cluster-name"
	ClusterNamespace  = "cluster.x-k8s.io/cluster-namespace"
	ControlPlaneLabel = "cluster.x-k8s.io/control-plane"
)

// NodePool says what nodes Karpenter may make.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels,omitempty"`
			} `json:"metadata,omitzero"`
			Spec struct {
				Taints []corev1.Taint `json:"taints,omitempty"`
				// StartupTaints are lifted by an agent once the node is set up. Pods are not meant to tolerate them.
				StartupTaints []corev1.Taint                   `json:"startupTaints,omitempty"`
				Requirements  []corev1.NodeSelectorRequirement `json:"requirements,omitempty"`
			} `json:"spec,omitzero"`
		} `json:"template,omitzero"`
		Limits corev1.ResourceList `json:"limits,omitempty"`
		// Replicas is set for a pool of a fixed size, which does not grow for pods.
		Replicas *int64 `json:"replicas,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Resources  corev1.ResourceList `json:"resources,omitempty"`
		Conditions Conditions          `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// DeepCopyObject returns a copy.
func (p *NodePool) DeepCopyObject() runtime.Object { return clone(p) }

// NodeClaim is one node that Karpenter has asked the cloud for.
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Taints        []corev1.Taint `json:"taints,omitempty"`
		StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		NodeName   string     `json:"nodeName,omitempty"`
		Conditions Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// DeepCopyObject returns a copy.
func (c *NodeClaim) DeepCopyObject() runtime.Object { return clone(c) }

// Conditions returns those of its status.
func (c *NodeClaim) Conditions() Conditions { return c.Status.Conditions }

// Settled is true once its node has been set up.
func (c *NodeClaim) Settled() bool {
	return c.Conditions().True("Initialized") || c.Conditions().True("Ready")
}

// LaunchError is the cloud's answer to a launch that failed. Karpenter leaves the condition Unknown, since it tries again.
func (c *NodeClaim) LaunchError() string {
	launched := c.Conditions().Get("Launched")
	if launched.Status == metav1.ConditionTrue || launched.Reason == "AwaitingReconciliation" {
		return ""
	}
	return launched.Message
}

// Machine is one node that Cluster API makes.
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName string `json:"clusterName,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Phase   string `json:"phase,omitempty"`
		NodeRef struct {
			Name string `json:"name,omitempty"`
		} `json:"nodeRef,omitzero"`
		FailureMessage string     `json:"failureMessage,omitempty"`
		Conditions     Conditions `json:"conditions,omitempty"`
		// Deprecated is where v1beta2 keeps the failure.
		Deprecated struct {
			V1beta1 struct {
				FailureMessage string `json:"failureMessage,omitempty"`
			} `json:"v1beta1,omitzero"`
		} `json:"deprecated,omitzero"`
	} `json:"status,omitzero"`
}

// DeepCopyObject returns a copy.
func (m *Machine) DeepCopyObject() runtime.Object { return clone(m) }

// Conditions returns those of its status.
func (m *Machine) Conditions() Conditions { return m.Status.Conditions }

// Settled is true once it has had a node.
func (m *Machine) Settled() bool { return m.Status.NodeRef.Name != "" || m.Status.Phase == "Running" }

// Failure is the message of a failure that Cluster API does not retry, in any version of its API.
func (m *Machine) Failure() string {
	return cmp.Or(m.Status.FailureMessage, m.Status.Deprecated.V1beta1.FailureMessage)
}

// Failed is true if Cluster API has given up on it.
func (m *Machine) Failed() bool { return m.Status.Phase == "Failed" || m.Failure() != "" }

// The ConfigMap in which cluster-autoscaler reports, and the key that it writes.
const (
	AutoscalerStatusName = "cluster-autoscaler-status"
	AutoscalerStatusKey  = "status"
)
