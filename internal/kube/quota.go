package kube

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// QuotaResource returns the resource that an entry of a ResourceQuota counts: cpu for limits.cpu,
// and storage for CLASS.storageclass.storage.k8s.io/requests.storage.
func QuotaResource(entry corev1.ResourceName) corev1.ResourceName {
	name := string(entry)
	if _, rest, ofClass := strings.Cut(name, ".storageclass.storage.k8s.io/"); ofClass {
		name = rest
	}
	name = strings.TrimPrefix(name, corev1.DefaultResourceRequestsPrefix)
	return corev1.ResourceName(strings.TrimPrefix(name, "limits."))
}
