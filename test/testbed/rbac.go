package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

// createAccount makes the ServiceAccount that a server runs as, if no other replica has.
func (b *Bed) createAccount(ctx context.Context, s *Server) (account, token string, err error) {
	const system = metav1.NamespaceSystem
	account, kubeletPaths := "holdfast", []string{"nodes/metrics", "nodes/stats"}
	if s.MetricsServerRBAC {
		account, kubeletPaths = "metrics-server", []string{"nodes/metrics"}
	}
	user := serviceaccount.MakeUsername(system, account)
	accounts := b.Client.CoreV1().ServiceAccounts(system)
	err = errors.Join(
		ensure(ctx, accounts.Create, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account}}),
		b.bind(ctx, user, metav1.NamespaceAll, "system:auth-delegator"),
		b.bind(ctx, user, system, "extension-apiserver-authentication-reader"),
		b.Grant(ctx, user, metav1.NamespaceAll, account,
			coreRule(kubeletPaths, "get"),
			coreRule([]string{"pods", "nodes"}, "get", "list", "watch")),
	)
	if !s.MetricsServerRBAC {
		state := cmp.Or(s.StateConfigMap, defaultStateConfigMap)
		stateRule := coreRule([]string{"configmaps"}, "get", "update")
		stateRule.ResourceNames = []string{state}
		err = errors.Join(err,
			ensure(ctx, b.Client.CoreV1().ConfigMaps(system).Create, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: state}}),
			b.Grant(ctx, user, system, state, stateRule),
			b.Grant(ctx, user, metav1.NamespaceDefault, account, coreRule([]string{"events"}, "create")),
			b.Grant(ctx, user, metav1.NamespaceAll, account+"-hpa",
				rbacv1.PolicyRule{APIGroups: []string{"autoscaling"}, Resources: []string{"horizontalpodautoscalers"}, Verbs: []string{"list", "watch"}},
				rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*/scale"}, Verbs: []string{"get"}}),
		)
	}
	if err != nil {
		return "", "", err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(pki.Validity.Seconds()))}}
	if request, err = accounts.CreateToken(ctx, account, request, metav1.CreateOptions{}); err != nil {
		return "", "", err
	}
	return account, request.Status.Token, nil
}

func coreRule(resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{corev1.GroupName}, Resources: resources, Verbs: verbs}
}

// Grant gives a user a new role, in one namespace or in metav1.NamespaceAll.
// It returns once the role is in force, so that no cache can keep a refusal.
func (b *Bed) Grant(ctx context.Context, user, namespace, role string, rules ...rbacv1.PolicyRule) (err error) {
	meta := metav1.ObjectMeta{Name: role}
	if namespace == metav1.NamespaceAll {
		err = ensure(ctx, b.Client.RbacV1().ClusterRoles().Create, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
	} else {
		err = ensure(ctx, b.Client.RbacV1().Roles(namespace).Create, &rbacv1.Role{ObjectMeta: meta, Rules: rules})
	}
	if err := errors.Join(err, b.bind(ctx, user, namespace, role)); err != nil {
		return err
	}

	rule := rules[0]
	access := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		access.Name = rule.ResourceNames[0]
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: access}}
	return Await(ctx, func(ctx context.Context) error {
		verdict, err := b.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !verdict.Status.Allowed {
			return fmt.Errorf("role %s is not in force for %s", role, user)
		}
		return err
	})
}

// bind binds a Role, or in metav1.NamespaceAll a ClusterRole.
func (b *Bed) bind(ctx context.Context, user, namespace, role string) error {
	meta := metav1.ObjectMeta{Name: user + ":" + role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	if namespace == metav1.NamespaceAll {
		return ensure(ctx, b.Client.RbacV1().ClusterRoleBindings().Create,
			&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}})
	}
	return ensure(ctx, b.Client.RbacV1().RoleBindings(namespace).Create,
		&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role}})
}

// ensure creates an object unless one of its name exists.
func ensure[T metav1.Object](ctx context.Context, create func(context.Context, T, metav1.CreateOptions) (T, error), object T) error {
	if _, err := create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
