from django.db import models


class Order(models.Model):
    number = models.TextField(primary_key=True)
    paid = models.IntegerField(default=0)

    class Meta:
        db_table = "orders"
