package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

var errNoMCS = errors.New("this cluster does not serve ServiceExport and ServiceImport in " +
	mcs.GroupVersion.String() + ", as when another tool has left older CRDs: " +
	"run `atollctl deploy member`, or `kubectl apply --server-side --force-conflicts -k config/mcs`")

// mcsKinds is how many kinds the API has.
const mcsKinds = 2

// awaitMCS keeps a role alive and unready, for as long as its cluster lacks the Multi-Cluster Services API.
// Its watches could not start, and it would crash in a loop.
func (o *options) awaitMCS(cmd *cobra.Command, _ []string) error {
	restConfig, err := o.loadConfig()
	if err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(restConfig)
	if err != nil {
		return err
	}
	if lacking, _ := lacksMCS(server); !lacking { // The role itself tells of any other failure.
		return nil
	}
	log.Log.Error(errNoMCS, "Waiting for the CRDs")

	waiting, stop := context.WithCancel(cmd.Context())
	defer stop()
	go wait.UntilWithContext(waiting, func(context.Context) {
		if lacking, err := lacksMCS(server); !lacking && err == nil {
			stop()
		}
	}, time.Second)
	err = o.run(waiting, restConfig, manager.Options{}, func(mgr manager.Manager) error {
		return mgr.AddReadyzCheck("crds", func(*http.Request) error { return errNoMCS })
	})
	return errors.Join(err, cmd.Context().Err())
}

func lacksMCS(server discovery.DiscoveryInterface) (bool, error) {
	served, err := server.ServerResourcesForGroupVersion(mcs.GroupVersion.String())
	if err != nil {
		return apierrors.IsNotFound(err), err
	}
	kinds := map[string]bool{}
	for _, resource := range served.APIResources {
		kinds[resource.Kind] = true
	}
	return len(kinds) < mcsKinds, nil
}
