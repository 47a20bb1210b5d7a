// Package amazon connects to the AWS Glue Schema Registry, and to Amazon MSK
// with IAM. It is the only package of this module that links the AWS SDK.
//
// Credentials come from the SDK's default chain: the environment, the shared
// files, a web identity, or the container's or the instance's role.
package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
)

// sessionName replaces the SDK's default, which changes at each renewal. MSK refuses a connection whose principal changes.
const sessionName = "ehs"

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// load reads the SDK's configuration. It fetches no credentials yet.
func load(region, role string) (aws.Config, error) {
	region, role = strings.ToLower(strings.TrimSpace(region)), strings.TrimSpace(role)
	named := func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName) }
	namedWeb := func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName) }
	c, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(region),
		config.WithAssumeRoleCredentialOptions(named), config.WithWebIdentityRoleCredentialOptions(namedWeb))
	switch {
	case err != nil:
		return c, fmt.Errorf("the AWS configuration: %w", err)
	case c.Region == "":
		return c, errors.New("no AWS region: name one, or set AWS_REGION")
	case !regionName.MatchString(c.Region):
		return c, fmt.Errorf("%q is no AWS region: write one such as eu-central-2", c.Region)
	case role != "" && !arn.IsARN(role):
		return c, fmt.Errorf("%q is no role's ARN: write arn:aws:iam::ACCOUNT:role/NAME", role)
	case role != "":
		c.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(c), role, named), renewEarly)
	}
	return c, nil
}

// explain turns an error of AWS into advice. It does not quote AWS, whose answer to a bad signature contains the session token.
func explain(err error) error {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	call := "the call"
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if operation, ok := cause.(*smithy.OperationError); ok { //nolint:errorlint // the innermost one is wanted
			call = strings.ToLower(operation.ServiceID) + ":" + operation.OperationName
		}
	}
	advice := "check the region, the endpoint and the credentials"
	switch code := refusal.ErrorCode(); {
	case strings.HasPrefix(code, "AccessDenied"):
		advice = "allow it in the IAM policy"
	case code == "EntityNotFoundException":
		advice = "check the registry's name"
	case code == "InvalidInputException":
		advice = "check the schema and its name"
	case strings.HasPrefix(code, "Throttling") || strings.HasPrefix(code, "Internal"):
		advice = "try again later"
	}
	return fmt.Errorf("AWS answered %s with %s: %s", call, refusal.ErrorCode(), advice)
}
