//! Results in CloudWatch and DynamoDB.
