package live

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// Identity is what tells a cluster from others. What the user may not read is left out.
type Identity struct {
	Server string
	// Namespaces has the UIDs of kube-system and of the namespaces that were asked about.
	Namespaces map[string]apitypes.UID
	// RootCA is a digest of the certificate that the cluster publishes in each namespace, which is its own even behind a proxy.
	RootCA string
}

const rootCAConfigMap = "kube-root-ca.crt"

// Identify reads the cluster's identity. An empty namespace is passed over.
func (c *Cluster) Identify(ctx context.Context, namespaces []string) (Identity, error) {
	identity := Identity{Server: c.config.Host, Namespaces: map[string]apitypes.UID{}}
	read := func(kind snapshot.Kind, namespace, name string, into runtime.Object) error {
		err := do(ctx, c.get("", "v1", namespace, string(kind), runtime.ContentTypeJSON).Name(name)).Into(into)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	for _, name := range append([]string{metav1.NamespaceSystem}, namespaces...) {
		if name == "" {
			continue
		}
		var namespace corev1.Namespace
		var published corev1.ConfigMap
		err := read(snapshot.Namespaces, "", name, &namespace)
		if err == nil && identity.RootCA == "" {
			err = read(snapshot.ConfigMaps, name, rootCAConfigMap, &published)
		}
		if err != nil {
			return identity, err
		}
		if namespace.UID != "" {
			identity.Namespaces[name] = namespace.UID
		}
		if certificate := published.Data[corev1.ServiceAccountRootCAKey]; certificate != "" {
			identity.RootCA = fmt.Sprintf("%x", sha256.Sum256([]byte(certificate)))
		}
	}
	return identity, nil
}
