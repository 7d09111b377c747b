"""Submits a job with the given ID to each address that follows."""
import sys

from ray.job_submission import JobSubmissionClient

submission_id, *addresses = sys.argv[1:]
for number, address in enumerate(addresses):
    JobSubmissionClient(address).submit_job(entrypoint="true", submission_id=f"{submission_id}-{number}")
print("submitted")
