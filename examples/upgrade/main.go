// Command upgrade does a little work on GitHub, with go-github v93 or, under the
// build tag v60, with v60. It shows what retake reports about that upgrade.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/retake/retake/record"
)

// apiURL is where ./server stands in for GitHub.
const apiURL = "http://localhost:8081/"

func main() {
	ctx := record.Attach(context.Background())
	show := func(name string, result any) { fmt.Printf("%s: %v\n", name, result) }
	if err := triage(ctx, http.DefaultClient, os.Getenv("GITHUB_TOKEN"), show); err != nil {
		log.Fatal(err)
	}
}

// triage hands each result to show.
func triage(ctx context.Context, httpClient *http.Client, token string, show func(name string, result any)) error {
	client, err := newClient(httpClient, token)
	if err != nil {
		return err
	}
	environment, _, err := client.Repositories.GetEnvironment(ctx, "acme", "shop", "prod/eu")
	if err != nil {
		return err
	}
	show("environment", environment.GetName())

	issue, _, err := client.Issues.Create(ctx, "acme", "shop", issueWithNoLabels("Checkout is slow"))
	if err != nil {
		return err
	}
	show("issue", issue.GetNumber())

	installed, _, err := client.Apps.ListRepos(ctx, nil)
	if err != nil {
		return err
	}
	show("installed", installed.GetTotalCount())

	_, _, err = client.Repositories.Get(ctx, "acme", "shop")
	show("properties decode", err == nil)

	_, _, err = client.Users.Get(ctx, "")
	show("out of quota", fmt.Sprintf("%T", err))
	return nil
}
