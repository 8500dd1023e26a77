"""Where review reads from, Kafka or an incident file, and the exports of what is there."""
