"""What happens after the layers have spoken."""
